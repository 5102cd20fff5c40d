//! The device nodes' and GPUs' part of the report.

use super::page::Page;
use crate::base::findings::Findings;
use crate::commands::server::Server;
use crate::environment::Environment;
use crate::gpu::{self, Gpu, Verdict};
use crate::host::nodes;
use serde::Serialize;

#[derive(Serialize)]
pub struct GpusReport<'start> {
    nodes: Vec<Node<'start>>,
    gpus: Vec<Gpu>,
    #[serde(skip)]
    verdict: &'start Verdict,
}

#[derive(Serialize)]
struct Node<'start> {
    path: &'start str,
    uid: u32,
    gid: u32,
    mode: String,
    accessible: bool,
}

impl<'start> GpusReport<'start> {
    pub fn new(
        server: &'start Server<'start>,
        verdict: &'start Verdict,
        environment: &Environment,
        findings: &mut Findings,
    ) -> Self {
        let survey = server.survey();
        gpu::hints(&survey, verdict, environment, findings);
        let nodes = server.user.nodes().iter().map(|node| Node {
            path: &node.path,
            uid: node.uid,
            gid: node.gid,
            mode: format!("{:04o}", node.mode),
            accessible: nodes::accessible(&node.path).is_ok(),
        });
        Self {
            nodes: nodes.collect(),
            gpus: survey.topology.gpus,
            verdict,
        }
    }

    pub fn render(&self, page: &mut Page) {
        let nodes = self.nodes.iter().map(|node| {
            let access = if node.accessible {
                "accessible"
            } else {
                "denied"
            };
            format!(
                "{} {}:{} {}, {access}",
                node.path, node.uid, node.gid, node.mode
            )
        });
        page.section("Nodes", nodes);
        page.section("GPUs", self.gpus.iter().map(|gpu| self.describe(gpu)));
    }

    fn describe(&self, gpu: &Gpu) -> String {
        let device = self
            .verdict
            .visible_nodes
            .iter()
            .position(|&node| node == gpu.node);
        let role = device.map_or("not in use".into(), |device| format!("device {device}"));
        let kind = if gpu.integrated {
            "integrated"
        } else {
            "discrete"
        };
        format!(
            "{}, {kind}, {} compute units, {}, {role}",
            gpu.name(),
            gpu.compute_units,
            gpu.render_node
        )
    }
}
