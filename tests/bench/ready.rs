//! The first request after "healthy" against the second, with the real request as `warmup-request`.

use crate::measure::compare;
use crate::servers::{Container, Device, Image, healthy};

const SERVERS: [(Image, Device); 4] = [
    (Image::Jax, Device::Gpu),
    (Image::Llama, Device::Gpu),
    (Image::Speech, Device::Cpu),
    (Image::Cupy, Device::Gpu),
];

pub fn run() {
    for (image, device) in SERVERS {
        let title = format!("{} through Compose", image.name());
        ask_twice(&title, &mut healthy::through_compose(image).server, device);
    }
    let mut pod = healthy::through_kube_play(Image::Jax);
    ask_twice("jax through podman kube play", &mut pod.server, Device::Gpu);
}

fn ask_twice(title: &str, server: &mut Container, device: Device) {
    let [first, second] = [(); 2].map(|()| server.answers_on(device).took.as_secs_f64() * 1000.0);
    compare(
        &format!("first request, {title}"),
        "the second",
        [second, first],
    );
}
