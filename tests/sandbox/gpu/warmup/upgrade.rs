//! A cache that release 0.1.0 wrote stays warm.

use super::with_broken_miopen;
use crate::common::in_checkout;
use crate::gpu::rig::Rig;
use crate::support::Sandbox;

/// The records that the released 0.1.0 wrote in the container below, with each of these settings.
/// The boot id is blanked, and an empty file stands for the kernels.
const FIXTURE: &str = "tests/sandbox/gpu/warmup/cache-0.1.0";
const SETTINGS: [&str; 3] = [
    "",
    r#"HSA_ENABLE_SDMA=0 LD_LIBRARY_PATH='/srv/my "lïbs"' ROCM_INIT_WORKLOAD=/srv/shapes ROCM_INIT_TUNE=on"#,
    "ROCM_INIT_WARMUP_COMMAND='/srv/warm --from /srv/shapes'",
];

/// A container in which all that goes into a key is the same on every machine.
fn fixed_container() -> Sandbox {
    let sandbox = with_broken_miopen();
    sandbox
        .write("/release", "6.8.0-generic\n")
        .write("/sys/module/amdgpu/version", "6.16.6\n")
        .write(
            "/srv/shapes",
            "16-1-202-1x3-16-1-200-1-0x0-1x1-1x1-0-NCHW-FP32-F\n",
        )
        .program("/srv/warm", "#!/bin/sh\n")
        .prepare(
            "truncate -s 1M /opt/rocm/lib/librocblas.so.5
             touch -d @1700000000.5 /opt/rocm/lib/* /srv/*",
        );
    sandbox
}

#[test]
fn an_upgrade_repeats_no_test_kernel_no_shape_and_no_command() {
    let sandbox = fixed_container();
    sandbox.bind_read_only(in_checkout(FIXTURE), "/fixture");
    sandbox.prepare("cp -r /fixture /data/cache; chown -R 1000:1000 /data/cache");
    for settings in SETTINGS {
        let run = |words| {
            sandbox.sh(&format!(
                "mount --bind /release /proc/sys/kernel/osrelease; {settings} rocm-init {words}"
            ))
        };
        run("health").exited(0);
        run("--gpu require --log-level debug true")
            .exited(0)
            .never_mentions("started the probe")
            .never_mentions("running the warm-up");
        run("warm").exited(0).logged("warm already");
    }
    // Without the records, the lists of finished shapes still spare each shape.
    sandbox.prepare(
        r#"sed -i 's/"complete"/"started"/' /data/cache/miopen/kernels/*/rocm-init/warm-*.json"#,
    );
    sandbox
        .serve("ROCM_INIT_VERIFY=off")
        .never_mentions("warming");
    assert_eq!(sandbox.probe_runs(), 0);
}
