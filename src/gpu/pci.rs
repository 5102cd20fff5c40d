//! AMD cards on the host's PCI bus that amdgpu does not drive.

use crate::base::files;
use crate::base::findings::Advice;
use std::path::Path;

const DEVICES: &str = "/sys/bus/pci/devices";
const AMD: &str = "0x1002";
/// Display controllers, and the accelerators that have no display.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];

/// The first card that another driver holds. This reads the whole bus.
pub fn card_with_another_driver() -> Option<Advice> {
    for address in files::names(Path::new(DEVICES)) {
        let device = Path::new(DEVICES).join(&address);
        let read = |name| files::read(device.join(name)).unwrap_or_default();
        if read("vendor").trim() != AMD {
            continue;
        }
        let class = read("class");
        let is_gpu = GPU_CLASSES.iter().any(|start| class.starts_with(start));
        let link = device.join("driver").read_link().unwrap_or_default();
        let driver = link.file_name().unwrap_or_default().to_string_lossy();
        if is_gpu && !driver.is_empty() && driver != "amdgpu" {
            return Some(advice(&address, &driver));
        }
    }
    None
}

/// Whether a driver is loaded that is known to take AMD cards.
pub fn has_rival_driver() -> bool {
    files::exists("/sys/module/vfio_pci") || files::exists("/sys/module/radeon")
}

fn advice(address: &str, driver: &str) -> Advice {
    let cause = format!("the AMD card at {address} is held by the driver {driver}");
    let fix = match driver {
        "vfio-pci" | "pci-stub" => {
            "on the host, stop isolating it for virtual machines, and reboot"
        }
        _ => "on the host, bind it to amdgpu, if that supports the card",
    };
    Advice::new(cause, fix)
}
