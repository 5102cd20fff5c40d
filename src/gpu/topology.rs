//! The GPUs that KFD lists, numbered as ROCr numbers them.

use crate::base::files;
use crate::base::gfx::{Form, Gfx};
use crate::host::nodes::accessible;
use nix::errno::Errno;
use serde::Serialize;
use std::ops::RangeInclusive;
use std::path::Path;

const NODES: [&str; 2] = [
    "/sys/class/kfd/kfd/topology/nodes",
    "/sys/devices/virtual/kfd/kfd/topology/nodes",
];
/// The PCI id of the one APU that shares its target with cards.
const MI300A: u64 = 0x74a0;

/// PCI ids and their targets. As in ROCr (libhsakmt/src/topology.c) they come first, since older
/// kernels name no target or a relative's.
const OLD_DEVICES: &[(RangeInclusive<u64>, &str)] = &[
    (0x67c0..=0x67ff, "gfx803"),
    (0x6980..=0x699f, "gfx803"),
    (0x6fdf..=0x6fdf, "gfx803"),
    (0x7300..=0x730f, "gfx803"),
    (0x6860..=0x687f, "gfx900"),
    (0x15d8..=0x15d8, "gfx902"),
    (0x15dd..=0x15dd, "gfx902"),
    (0x66a0..=0x66af, "gfx906"),
    (0x7388..=0x7390, "gfx908"),
    (0x7408..=0x7410, "gfx90a"),
    (0x15e7..=0x15e7, "gfx90c"),
    (0x1636..=0x1638, "gfx90c"),
    (0x164c..=0x164c, "gfx90c"),
    (0x7310..=0x731f, "gfx1010"),
    (0x7340..=0x734f, "gfx1012"),
    (0x73a0..=0x73bf, "gfx1030"),
    (0x73c0..=0x73df, "gfx1031"),
    (0x163f..=0x163f, "gfx1033"),
    (0x164d..=0x164d, "gfx1035"),
    (0x1681..=0x1681, "gfx1035"),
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
    #[serde(skip)]
    pub is_small_apu: bool,
    pub compute_units: u64,
    pub render_node: String,
    #[serde(skip)]
    pub unique_id: u64,
    /// Whether the driver tells ROCm how much room it needs to save a running kernel's registers.
    #[serde(skip)]
    pub has_cwsr_size: bool,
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
        for folder in NODES {
            let names = files::names(Path::new(folder));
            let mut numbers: Vec<u32> = names.iter().filter_map(|name| name.parse().ok()).collect();
            if numbers.is_empty() {
                continue;
            }
            numbers.sort_unstable();
            let read = |node| {
                (
                    node,
                    files::read(format!("{folder}/{node}/properties")).ok(),
                )
            };
            return Self::from_nodes(numbers.into_iter().map(read), accessible);
        }
        Self::default()
    }

    /// A node's properties are `None` where the device cgroup forbids reading them.
    pub fn from_nodes(
        nodes: impl Iterator<Item = (u32, Option<String>)>,
        access: impl Fn(&str) -> nix::Result<()>,
    ) -> Self {
        let mut topology = Self::default();
        let mut cpus = 0;
        for (node, properties) in nodes {
            let Some(properties) = properties else {
                topology.denied_by_cgroup += 1;
                continue;
            };
            let Some(gpu) = Gpu::parse(node, cpus + topology.gpus.len(), &properties) else {
                cpus += 1;
                continue;
            };
            match access(&gpu.render_node) {
                Ok(()) => topology.gpus.push(gpu),
                Err(Errno::ENOENT) => topology.not_passed.push(gpu.render_node),
                Err(Errno::EPERM) => topology.denied_by_cgroup += 1,
                Err(errno) => {
                    topology
                        .blocked
                        .get_or_insert((gpu.render_node.clone(), errno));
                    topology.gpus.push(gpu);
                }
            }
        }
        topology
    }
}

/// The number on the line `key number`, or 0.
fn property(properties: &str, key: &str) -> u64 {
    for line in properties.lines() {
        if let Some(value) = line
            .strip_prefix(key)
            .and_then(|rest| rest.strip_prefix(' '))
        {
            return value.trim().parse().unwrap_or(0);
        }
    }
    0
}

impl Gpu {
    /// `None` for a CPU.
    fn parse(node: u32, position: usize, properties: &str) -> Option<Self> {
        let value = |key| property(properties, key);
        let (simds, device) = (value("simd_count"), value("device_id"));
        if simds == 0 {
            return None;
        }
        let gfx = match OLD_DEVICES.iter().find(|(ids, _)| ids.contains(&device)) {
            Some((_, name)) => Gfx::from_name(name),
            None => Gfx::from_kfd(value("gfx_target_version")),
        };
        let form = match gfx.map_or(Form::Card, Gfx::form) {
            _ if device == MI300A => Form::LargeApu,
            // Old APUs share a node with their CPU.
            Form::Card if value("cpu_cores_count") > 0 => Form::SmallApu,
            form => form,
        };
        Some(Self {
            node,
            position,
            gfx,
            integrated: form != Form::Card,
            is_small_apu: form == Form::SmallApu,
            compute_units: simds / value("simd_per_cu").max(1),
            // The oldest kernels have one GPU for KFD, and do not name its node.
            render_node: format!("/dev/dri/renderD{}", value("drm_render_minor").max(128)),
            unique_id: value("unique_id"),
            has_cwsr_size: value("cwsr_size") > 0,
        })
    }

    pub fn name(&self) -> String {
        self.gfx.map_or_else(
            || format!("the GPU at {}", self.render_node),
            |gfx| gfx.to_string(),
        )
    }
}
