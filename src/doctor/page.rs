//! The report as a page for people.

use super::Report;
use crate::findings::Severity;
use crate::gpu::State;
use crate::text;
use serde::Serialize;

const BOLD: &str = "1";
const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";

struct Page {
    text: String,
    colour: bool,
}

impl Page {
    /// The title stands beside the first line.
    fn section(&mut self, title: &str, style: &str, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().map(|line| text::printable(&line));
        let (on, off) = if self.colour {
            (format!("\x1b[{style}m"), "\x1b[0m")
        } else {
            (String::new(), "")
        };
        self.text += &format!(
            "{on}{title:<12}{off} {}\n",
            lines.next().unwrap_or("none".into())
        );
        self.text
            .extend(lines.map(|line| format!("{:<12} {line}\n", "")));
    }
}

/// An enum's word in the JSON report.
fn word(value: impl Serialize) -> String {
    serde_json::to_string(&value)
        .unwrap_or_default()
        .replace('"', "")
}

pub fn render(report: &Report<'_>, colour: bool) -> String {
    let mut page = Page {
        text: String::new(),
        colour,
    };
    page.section(
        "rocm-init",
        BOLD,
        [format!(
            "{}, engine {}, Linux {}",
            report.version,
            word(report.engine),
            report.kernel
        )],
    );
    let identity = report.identity;
    let namespace = if identity.user_namespace {
        " in a user namespace"
    } else {
        ""
    };
    page.section(
        "Identity",
        BOLD,
        [format!(
            "{identity}, groups {:?}, started as uid {}{namespace}",
            identity.groups, identity.started_as
        )],
    );
    page.section(
        "Nodes",
        BOLD,
        report.nodes.iter().map(|node| {
            format!(
                "{} {}:{} {}, {}",
                node.path,
                node.uid,
                node.gid,
                node.mode,
                if node.accessible {
                    "accessible"
                } else {
                    "denied"
                }
            )
        }),
    );
    page.section(
        "GPUs",
        BOLD,
        report.gpus.iter().map(|gpu| {
            let device = report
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
        }),
    );
    page.section("Stack", BOLD, stack(report));
    let unchanged = report
        .unchanged
        .iter()
        .map(|(name, value)| format!("kept {name}={value}"));
    page.section(
        "Environment",
        BOLD,
        report
            .changes
            .iter()
            .map(ToString::to_string)
            .chain(unchanged),
    );
    page.section(
        "Volumes",
        BOLD,
        report.volumes.iter().map(|volume| {
            format!(
                "{}, {}",
                volume.path.display(),
                if volume.writable {
                    "writable"
                } else {
                    "not writable"
                }
            )
        }),
    );
    page.section("To repair", BOLD, report.repairs.iter().cloned());
    page.section(
        "Caches",
        BOLD,
        report.caches.iter().map(|cache| {
            format!(
                "{}, {}",
                cache.path,
                if cache.persists {
                    "persists"
                } else {
                    "ends with the container"
                }
            )
        }),
    );
    page.section(
        "/dev/shm",
        BOLD,
        report.shm_bytes.map(|bytes| format!("{} MiB", bytes >> 20)),
    );
    page.text += "\n";
    // The sections say these already.
    for finding in report
        .findings
        .iter()
        .filter(|finding| !["environment", "gpu"].contains(&finding.code))
    {
        let (title, style) = match finding.severity {
            Severity::Note => ("Note", BOLD),
            Severity::Warning => ("Warning", YELLOW),
            Severity::Problem => ("Problem", RED),
        };
        let fix = (!finding.fix.is_empty()).then(|| format!("Fix: {}", finding.fix));
        page.section(
            title,
            style,
            [finding.message.clone()].into_iter().chain(fix),
        );
    }
    let verdict = report.verdict;
    let place = if verdict.is_gpu() {
        &verdict.summary
    } else {
        "the CPU"
    };
    let style = match verdict.state {
        _ if !report.ok => RED,
        State::Doubtful => YELLOW,
        _ => GREEN,
    };
    page.section(
        "Verdict",
        style,
        [format!(
            "{}: the server runs on {place}",
            word(verdict.state)
        )],
    );
    page.text
}

fn stack(report: &Report<'_>) -> Vec<String> {
    let torch = report.torch.map(|torch| {
        format!(
            "PyTorch {} ({}) in {}",
            torch.version,
            word(torch.build),
            torch.folder.display()
        )
    });
    let Some(stack) = &report.stack else {
        return ["no ROCm found; if the image has one, name it with --rocm-path".into()]
            .into_iter()
            .chain(torch)
            .collect();
    };
    let version = stack.version.as_deref().unwrap_or("of an unknown version");
    let miopen = if stack.miopen.is_some() {
        "with"
    } else {
        "without"
    };
    let targets = if stack.targets.is_empty() {
        "unknown targets".into()
    } else {
        stack.targets.join(" ")
    };
    let lines = [
        format!(
            "ROCm {version} in {} ({}), {miopen} MIOpen",
            stack.folder,
            word(stack.layout)
        ),
        format!("kernels for {targets}"),
    ];
    lines.into_iter().chain(torch).collect()
}
