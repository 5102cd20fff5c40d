//! The main job: with default settings, each server works behind rocm-init where it fails without.

use crate::support::{Device, Image, Rig};

#[test]
fn the_speech_front_end_answers() {
    let rig = Rig::new(Image::Speech);
    let mut server = rig.start("rocm-init --");
    server.answers_on(Device::Cpu);
    server.exec("id -u").printed("0");
    server.stop().exited(0);
}
