//! The server's libraries' part of the report.

use super::page::Page;
use super::report::shown;
use crate::base::findings::Findings;
use crate::base::text::word;
use crate::commands::server::Server;
use crate::environment::Environment;
use crate::image::{Layout, Torch};
use serde::Serialize;

#[derive(Serialize)]
pub struct ImageReport<'start> {
    stack: Option<Stack>,
    torch: Option<&'start Torch>,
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

impl<'start> ImageReport<'start> {
    pub fn new(
        server: &'start Server<'start>,
        _environment: &Environment,
        _findings: &mut Findings,
    ) -> Self {
        let torch = server.image.torch();
        let stack = server.image.stack().map(|stack| Stack {
            layout: stack.layout,
            folder: shown(&stack.folders[0]),
            version: stack.version(torch),
            rocblas: stack.rocblas.as_ref().map(shown),
            miopen: stack.miopen.as_ref().map(shown),
            targets: server.image.targets().list(),
        });
        Self { stack, torch }
    }

    pub fn render(&self, page: &mut Page) {
        let mut lines = match &self.stack {
            Some(stack) => stack.lines(),
            None => vec!["no ROCm found; if the image has one, name it with --rocm-path".into()],
        };
        if let Some(torch) = self.torch {
            lines.push(format!(
                "PyTorch {} ({}) in {}",
                torch.version,
                word(torch.build),
                torch.folder.display()
            ));
        }
        page.section("Stack", lines);
    }
}

impl Stack {
    fn lines(&self) -> Vec<String> {
        let version = self.version.as_deref().unwrap_or("of an unknown version");
        let miopen = if self.miopen.is_some() {
            "with"
        } else {
            "without"
        };
        let targets = if self.targets.is_empty() {
            "unknown targets".into()
        } else {
            self.targets.join(" ")
        };
        vec![
            format!(
                "ROCm {version} in {} ({}), {miopen} MIOpen",
                self.folder,
                word(self.layout)
            ),
            format!("kernels for {targets}"),
        ]
    }
}
