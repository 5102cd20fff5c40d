//! `doctor` and `health`. The fields of `Report` are the stable form of `doctor --json`.

mod page;

use crate::cache::Caches;
use crate::context::Context;
use crate::environment::{Change, is_gpu_variable};
use crate::findings::{Finding, Severity};
use crate::gpu::{self, Gpu, Layout, Survey, Torch, Verdict};
use crate::host::{self, Engine, mounts};
use crate::identity::Identity;
use crate::volume::Volume;
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
struct Report<'start> {
    schema: u32,
    version: &'static str,
    ok: bool,
    engine: Engine,
    kernel: String,
    identity: &'start Identity,
    nodes: Vec<Node<'start>>,
    gpus: &'start [Gpu],
    stack: Option<Stack>,
    torch: Option<&'start Torch>,
    changes: &'start [Change],
    /// ROCm's variables that pass through as they were given.
    unchanged: BTreeMap<String, String>,
    volumes: &'start [Volume],
    repairs: Vec<String>,
    caches: Vec<Cache>,
    shm_bytes: Option<u64>,
    verdict: &'start Verdict,
    findings: &'start [Finding],
}

#[derive(Serialize)]
struct Node<'start> {
    path: &'start str,
    uid: u32,
    gid: u32,
    mode: String,
    accessible: bool,
}

#[derive(Serialize)]
struct Stack {
    layout: Layout,
    folder: String,
    version: Option<String>,
    rocblas: Option<String>,
    miopen: Option<String>,
    targets: Vec<String>,
}

#[derive(Serialize)]
struct Cache {
    variable: &'static str,
    path: String,
    persists: bool,
}

fn shown(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

pub fn report(
    context: &Context,
    identity: &Identity,
    volumes: &[Volume],
    repairs: &[PathBuf],
    survey: &Survey<'_>,
    caches: &Caches,
    verdict: &Verdict,
) -> Result<i32> {
    let (environment, findings) = (&context.environment, &context.findings.all);
    let is_unchanged = |name: &str| {
        is_gpu_variable(name) && environment.changes.iter().all(|change| change.name != name)
    };
    let variables = environment
        .iter()
        .map(|(name, value)| (shown(name), shown(value)));
    let nodes = survey.nodes.iter().map(|node| Node {
        path: &node.path,
        uid: node.uid,
        gid: node.gid,
        mode: format!("{:04o}", node.mode),
        accessible: gpu::accessible(&node.path).is_ok(),
    });
    let stack = survey.stack.as_ref().map(|stack| Stack {
        layout: stack.layout,
        folder: shown(&stack.folders[0]),
        version: stack.version(survey.torch.as_ref()),
        rocblas: stack.rocblas.as_ref().map(shown),
        miopen: stack.miopen.as_ref().map(shown),
        targets: stack.targets.list(),
    });
    let caches = caches.all.iter().map(|cache| Cache {
        variable: cache.variable,
        path: shown(&cache.path),
        persists: mounts::persists(&cache.path, environment),
    });
    let report = Report {
        schema: 1,
        version: env!("CARGO_PKG_VERSION"),
        ok: verdict.fault().is_none()
            && findings
                .iter()
                .all(|finding| finding.severity != Severity::Problem),
        engine: context.engine(),
        kernel: host::kernel_release(),
        identity,
        nodes: nodes.collect(),
        gpus: &survey.topology.gpus,
        stack,
        torch: survey.torch.as_ref(),
        changes: &environment.changes,
        unchanged: variables.filter(|(name, _)| is_unchanged(name)).collect(),
        volumes,
        repairs: repairs.iter().map(shown).collect(),
        caches: caches.collect(),
        shm_bytes: mounts::size(Path::new("/dev/shm")),
        verdict,
        findings,
    };
    let colour = std::io::stdout().is_terminal() && environment.path("NO_COLOR").is_none();
    crate::print(&if context.line.json {
        serde_json::to_string_pretty(&report)? + "\n"
    } else {
        page::render(&report, colour)
    })?;
    Ok(i32::from(!report.ok))
}

/// An engine keeps this line in the container's health log.
pub fn health(verdict: &Verdict) -> Result<i32> {
    let fault = verdict.fault();
    let line = fault.as_ref().map_or_else(
        || format!("healthy: {}", verdict.summary),
        |fault| format!("unhealthy: {fault}"),
    );
    crate::print(&(crate::text::printable(&line) + "\n"))?;
    Ok(i32::from(fault.is_some()))
}
