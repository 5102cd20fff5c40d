//! The GPUs that KFD lists, numbered as ROCr numbers them.

use super::Gfx;
use crate::base::files;
use crate::host::nodes::accessible;
use nix::errno::Errno;
use serde::Serialize;
use std::path::Path;

const NODES: [&str; 2] = [
    "/sys/class/kfd/kfd/topology/nodes",
    "/sys/devices/virtual/kfd/kfd/topology/nodes",
];
const MI300A: u64 = 0x74a0;

/// PCI ids by target. As in ROCr they come first, since older kernels name no target or a relative's.
const OLD_DEVICES: [(&str, &[std::ops::RangeInclusive<u64>]); 13] = [
    (
        "gfx803",
        &[
            0x67c0..=0x67ff,
            0x6980..=0x699f,
            0x6fdf..=0x6fdf,
            0x7300..=0x730f,
        ],
    ),
    ("gfx900", &[0x6860..=0x687f]),
    ("gfx902", &[0x15d8..=0x15d8, 0x15dd..=0x15dd]),
    ("gfx906", &[0x66a0..=0x66af]),
    ("gfx908", &[0x7388..=0x7390]),
    ("gfx90a", &[0x7408..=0x7410]),
    (
        "gfx90c",
        &[0x15e7..=0x15e7, 0x1636..=0x1638, 0x164c..=0x164c],
    ),
    ("gfx1010", &[0x7310..=0x731f]),
    ("gfx1012", &[0x7340..=0x734f]),
    ("gfx1030", &[0x73a0..=0x73bf]),
    ("gfx1031", &[0x73c0..=0x73df]),
    ("gfx1033", &[0x163f..=0x163f]),
    ("gfx1035", &[0x164d..=0x164d, 0x1681..=0x1681]),
];

#[derive(Clone, Debug, Serialize)]
pub struct Gpu {
    /// The folder's number in sysfs.
    pub node: u32,
    /// The `n` of `HSA_OVERRIDE_GFX_VERSION_n`: its place among the accessible nodes, CPUs included.
    #[serde(skip)]
    pub position: usize,
    /// `None` for a chip that an old kernel does not name and rocm-init does not know.
    pub gfx: Option<Gfx>,
    pub integrated: bool,
    pub compute_units: u64,
    pub render_node: String,
    #[serde(skip)]
    pub unique_id: u64,
}

#[derive(Default)]
pub struct Topology {
    /// The GPUs that ROCr would try to open, in its order.
    pub gpus: Vec<Gpu>,
    /// The render nodes of the host's other GPUs.
    pub not_passed: Vec<String>,
    pub denied_by_cgroup: usize,
    /// A render node that fails the whole runtime, and why.
    pub blocked: Option<(String, Errno)>,
}

impl Topology {
    pub fn read() -> Self {
        let listed = NODES
            .iter()
            .map(Path::new)
            .map(|folder| (folder, files::names(folder)));
        let Some((folder, names)) = listed.into_iter().find(|(_, names)| !names.is_empty()) else {
            return Self::default();
        };
        let mut numbers: Vec<u32> = names.iter().filter_map(|name| name.parse().ok()).collect();
        numbers.sort_unstable();
        let nodes = numbers.into_iter().map(|node| {
            (
                node,
                files::read(folder.join(format!("{node}/properties"))).ok(),
            )
        });
        Self::from_nodes(nodes, accessible)
    }

    /// A node's properties are `None` where the device cgroup forbids reading them.
    pub fn from_nodes(
        nodes: impl Iterator<Item = (u32, Option<String>)>,
        access: impl Fn(&str) -> nix::Result<()>,
    ) -> Self {
        let (mut topology, mut position) = (Self::default(), 0);
        for (node, properties) in nodes {
            let Some(properties) = properties else {
                topology.denied_by_cgroup += 1;
                continue;
            };
            if let Some(gpu) = Gpu::parse(node, position, &properties) {
                match access(&gpu.render_node) {
                    Err(Errno::ENOENT) => {
                        topology.not_passed.push(gpu.render_node);
                        continue;
                    }
                    Err(Errno::EPERM) => {
                        topology.denied_by_cgroup += 1;
                        continue;
                    }
                    Err(errno) => drop(
                        topology
                            .blocked
                            .get_or_insert((gpu.render_node.clone(), errno)),
                    ),
                    Ok(()) => {}
                }
                topology.gpus.push(gpu);
            }
            position += 1;
        }
        topology
    }
}

impl Gpu {
    fn parse(node: u32, position: usize, properties: &str) -> Option<Self> {
        let pairs: Vec<_> = properties
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        let value = |key| {
            pairs
                .iter()
                .find(|pair| pair.0 == key)
                .and_then(|pair| pair.1.trim().parse::<u64>().ok())
                .unwrap_or(0)
        };
        let (simds, device) = (value("simd_count"), value("device_id"));
        if simds == 0 {
            return None;
        }
        let known = OLD_DEVICES
            .iter()
            .find(|(_, ranges)| ranges.iter().any(|range| range.contains(&device)));
        let gfx = known.map_or_else(
            || Gfx::from_kfd(value("gfx_target_version")),
            |(name, _)| Gfx::from_name(name),
        );
        Some(Self {
            node,
            position,
            gfx,
            integrated: gfx.is_some_and(Gfx::is_integrated)
                || device == MI300A
                || value("cpu_cores_count") > 0,
            compute_units: simds / value("simd_per_cu").max(1),
            // The oldest kernels have one GPU for KFD, and do not name its node.
            render_node: format!("/dev/dri/renderD{}", value("drm_render_minor").max(128)),
            unique_id: value("unique_id"),
        })
    }

    pub fn name(&self) -> String {
        self.gfx.map_or_else(
            || format!("the GPU at {}", self.render_node),
            |gfx| gfx.to_string(),
        )
    }
}
