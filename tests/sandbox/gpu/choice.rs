//! Which GPUs the server gets, and with which override.

use super::rig::{MASKS, NODES, OVERRIDE, Rig, container, host, steering, target};

const USUAL: &str = "gfx1010 gfx1030 gfx1100 gfx1151 gfx1201";

/// Each case is the GPUs, the image's targets, the user's variables, the server's steering, and a phrase of the log.
#[track_caller]
fn check(cases: &[[&str; 5]]) {
    for [gpus, targets, variables, expected, phrase] in cases {
        let sandbox = container(gpus, targets);
        let variables = variables
            .strip_prefix("OVERRIDE=")
            .map_or(variables.to_string(), |rest| format!("{OVERRIDE}={rest}"));
        let start = sandbox.serve(&variables);
        assert_eq!(
            steering(start.logged(phrase).has("ROCM_INIT_DEVICE", "gpu")),
            *expected,
            "{gpus}: {start}"
        );
        assert_eq!(
            steering(&sandbox.run(&format!("{variables} rocm-init exec printenv"))),
            *expected,
            "exec on {gpus}"
        );
    }
}

#[test]
fn a_safe_override_is_set_only_where_the_image_needs_it() {
    check(&[
        [
            "gfx1031",
            "gfx1030",
            "",
            "OVERRIDE=10.3.0",
            "on gfx1031 as gfx1030\n",
        ],
        ["gfx1031", "gfx1030 gfx1031", "", "", "on gfx1031\n"],
        ["gfx1031", "gfx1030 gfx10-3-generic", "", "", "on gfx1031\n"],
        ["gfx1012", USUAL, "", "OVERRIDE=10.1.0", "as gfx1010"],
        ["gfx1036", USUAL, "", "OVERRIDE=10.3.0", "as gfx1030"],
        ["gfx1101", USUAL, "", "OVERRIDE=11.0.0", "as gfx1100"],
        [
            "gfx1103",
            "gfx1100 gfx1102",
            "",
            "OVERRIDE=11.0.2",
            "as gfx1102",
        ],
        ["gfx1200", USUAL, "", "OVERRIDE=12.0.1", "as gfx1201"],
        [
            "gfx1031 gfx1030",
            USUAL,
            "",
            "OVERRIDE=10.3.0",
            "on gfx1031 as gfx1030, gfx1030\n",
        ],
        [
            "gfx1201 gfx1031 gfx1101",
            USUAL,
            "",
            "OVERRIDE_2=10.3.0 OVERRIDE_3=11.0.0",
            "gfx1101 as gfx1100",
        ],
    ]);
}

#[test]
fn an_unsafe_override_is_at_most_advice() {
    check(&[
        [
            "gfx1103",
            "gfx1100",
            "",
            "",
            "built for gfx1103. HSA_OVERRIDE_GFX_VERSION=11.0.0 is often tried, but",
        ],
        ["gfx1033", USUAL, "", "", "10.3.0 is often tried"],
        [
            "gfx942",
            "gfx950",
            "",
            "",
            "Fix: use an image built for gfx942\n",
        ],
        [
            "gfx906",
            "gfx900",
            "",
            "",
            "Fix: use an image built for gfx906\n",
        ],
        [
            "gfx1031",
            USUAL,
            "ROCM_INIT_GFX_OVERRIDE=off",
            "",
            "or set HSA_OVERRIDE_GFX_VERSION=10.3.0",
        ],
    ]);
}

#[test]
fn the_users_override_is_kept_unless_it_is_dangerous() {
    check(&[
        [
            "gfx1201",
            USUAL,
            "OVERRIDE=",
            "",
            "unset HSA_OVERRIDE_GFX_VERSION",
        ],
        [
            "gfx1103",
            USUAL,
            "OVERRIDE=11.0.0",
            "OVERRIDE=11.0.0",
            "on gfx1103 as gfx1100\n",
        ],
        [
            "gfx1103",
            USUAL,
            "OVERRIDE=gfx1103",
            "OVERRIDE=11.0.3",
            "no kernels for gfx1103",
        ],
        [
            "gfx1151",
            USUAL,
            "OVERRIDE=11.0.0",
            "OVERRIDE=11.0.0",
            "may be needless: the image's ROCm has kernels for gfx1151",
        ],
        [
            "gfx1151",
            USUAL,
            "OVERRIDE=11.0.0 ROCM_INIT_TARGETS=gfx1100,gfx1151",
            "OVERRIDE=11.0.0",
            "is needless: the image has kernels for gfx1151",
        ],
        [
            "gfx1030",
            USUAL,
            "OVERRIDE=10.3.0",
            "OVERRIDE=10.3.0",
            "is needless: the image has kernels for gfx1030",
        ],
        [
            "gfx1151",
            USUAL,
            "OVERRIDE=12.0.1",
            "",
            "removed HSA_OVERRIDE_GFX_VERSION=12.0.1",
        ],
        [
            "gfx1031",
            USUAL,
            "OVERRIDE=11.0.0",
            "OVERRIDE=10.3.0",
            "can crash the host's kernel",
        ],
        [
            "gfx1031",
            USUAL,
            "OVERRIDE=0.0.0",
            "OVERRIDE=0.0.0",
            "Fix: remove HSA_OVERRIDE_GFX_VERSION",
        ],
        [
            "gfx1151",
            USUAL,
            "OVERRIDE=12.0.1 ROCM_INIT_GFX_OVERRIDE=trust",
            "OVERRIDE=12.0.1",
            "as gfx1201",
        ],
        [
            "gfx1151",
            USUAL,
            "HSA_OVERRIDE_GFX_VERSION_1=12.0.1",
            "",
            "removed HSA_OVERRIDE_GFX_VERSION_1",
        ],
        [
            "gfx1103",
            USUAL,
            "HSA_OVERRIDE_GFX_VERSION_0=11.0.0",
            "OVERRIDE_0=11.0.0",
            "use _1 for gfx1103",
        ],
        [
            "gfx1201 gfx1031",
            USUAL,
            "OVERRIDE=10.3.0",
            "HIP=0 OVERRIDE=10.3.0 ROCR=1",
            "than gfx1201, so",
        ],
        [
            "gfx1201 gfx1031",
            USUAL,
            "OVERRIDE=10.3.0 HIP_VISIBLE_DEVICES=0,1",
            "HIP=0,1 OVERRIDE=10.3.0",
            "your mask",
        ],
    ]);
}

#[test]
fn a_supported_discrete_card_becomes_device_0() {
    check(&[
        [
            "gfx1201 gfx1036",
            USUAL,
            "",
            "HIP=0",
            "on gfx1201, with gfx1036 hidden\n",
        ],
        [
            "gfx1036 gfx1201",
            USUAL,
            "",
            "HIP=0 ROCR=1",
            "on gfx1201, with gfx1036 hidden\n",
        ],
        [
            "gfx1036 gfx1201",
            "gfx1201",
            "",
            "HIP=0 ROCR=1",
            "on gfx1201, with gfx1036 hidden\n",
        ],
        [
            "gfx1036 gfx1201",
            "gfx1036 gfx1201",
            "",
            "HIP=1",
            "on gfx1201, with gfx1036 hidden\n",
        ],
        [
            "gfx1151 gfx1201",
            USUAL,
            "",
            "HIP=1,0",
            "on gfx1201, gfx1151\n",
        ],
        [
            "gfx1036 gfx1151",
            USUAL,
            "HIP_VISIBLE_DEVICES=1",
            "HIP=1",
            "on gfx1151\n",
        ],
        [
            "gfx803 gfx1201 gfx1100",
            USUAL,
            "",
            "HIP=0,1 ROCR=1,2",
            "no kernels for gfx803",
        ],
        [
            "gfx1103 gfx1031",
            USUAL,
            "",
            "HIP=0 OVERRIDE_2=10.3.0 ROCR=1",
            "with gfx1103 hidden",
        ],
        ["gfx1100 gfx1201", USUAL, "", "", "on gfx1100, gfx1201\n"],
        ["gfx1151", USUAL, "", "", "on gfx1151\n"],
    ]);
}

#[test]
fn the_users_mask_is_never_changed() {
    check(&[
        [
            "gfx1100 gfx1100",
            USUAL,
            "HIP_VISIBLE_DEVICES=0,1",
            "HIP=0,1",
            "on 2 x gfx1100\n",
        ],
        [
            "gfx1036 gfx1201",
            "gfx1201",
            "CUDA_VISIBLE_DEVICES=0,1",
            "CUDA=0,1",
            "no kernels for gfx1036",
        ],
        [
            "gfx1100 gfx1201",
            USUAL,
            "ROCR_VISIBLE_DEVICES=GPU-0000000000000002",
            "ROCR=GPU-0000000000000002",
            "on gfx1201\n",
        ],
        [
            "gfx1100 gfx1201",
            USUAL,
            "ROCR_VISIBLE_DEVICES=1,0 HIP_VISIBLE_DEVICES=1",
            "HIP=1 ROCR=1,0",
            "on gfx1100\n",
        ],
        [
            "gfx1100 gfx1201",
            USUAL,
            "HIP_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=0",
            "CUDA=0 HIP=1",
            "differ; HIP obeys",
        ],
    ]);
}

#[test]
fn a_mask_that_selects_nothing_is_explained() {
    let sandbox = container("gfx1100 gfx1201", USUAL);
    for (variables, expected, phrase) in [
        (
            "HIP_VISIBLE_DEVICES=2",
            "HIP=2",
            "inside the container, where 0 is gfx1100, 1 is gfx1201\n",
        ),
        (
            "ROCR_VISIBLE_DEVICES=all",
            "HIP=-1 ROCR=all",
            "ROCR_VISIBLE_DEVICES=\"all\" selects no GPU",
        ),
        (
            "ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=1",
            "HIP=1 ROCR=1",
            "HIP counts only what",
        ),
        (
            "HIP_VISIBLE_DEVICES=",
            "HIP=",
            "is empty, which hides every GPU",
        ),
        ("HIP_VISIBLE_DEVICES=-1", "HIP=-1", "selects no GPU\n"),
        (
            "CUDA_VISIBLE_DEVICES=-1",
            "CUDA=-1",
            "to hide only NVIDIA's GPUs, also set HIP_VISIBLE_DEVICES=0\n",
        ),
    ] {
        assert_eq!(
            steering(
                sandbox
                    .serve(variables)
                    .has("ROCM_INIT_DEVICE", "cpu")
                    .logged(phrase)
            ),
            expected
        );
    }
}

#[test]
fn a_runtime_without_overrides_per_node_keeps_the_gpus_that_one_override_suits() {
    for (gpus, expected) in [
        ("gfx1031 gfx1201", "HIP=0 ROCR=1"),
        ("gfx1031 gfx1101", "HIP=0 OVERRIDE=10.3.0 ROCR=0"),
        ("gfx1151 gfx1031", "HIP=0 OVERRIDE=10.3.0 ROCR=1"),
    ] {
        let sandbox = container(gpus, USUAL);
        assert_eq!(
            steering(
                &sandbox
                    .write("/opt/rocm/lib/libhsa-runtime64.so.1", "")
                    .serve("")
            ),
            expected,
            "{gpus}"
        );
    }
}

#[test]
fn such_a_runtime_gets_no_override_that_would_spoil_a_gpu_in_the_users_mask() {
    for (gpus, expected) in [
        ("gfx1031 gfx1201", "HIP=0,1"),
        ("gfx1031 gfx1151", "HIP=0,1"),
        ("gfx1031 gfx1030", "HIP=0,1 OVERRIDE=10.3.0"),
    ] {
        let sandbox = container(gpus, USUAL);
        sandbox.write("/opt/rocm/lib/libhsa-runtime64.so.1", "");
        assert_eq!(
            steering(&sandbox.serve("HIP_VISIBLE_DEVICES=0,1")),
            expected,
            "{gpus}"
        );
    }
}

#[test]
fn an_unknown_layout_changes_nothing() {
    let sandbox = host("gfx1036 gfx1031");
    sandbox
        .run("rocm-init --gpu require true")
        .exited(0)
        .logged("unchecked because no ROCm was found. Fix: if the image has one, name its folder with --rocm-path\n");
    sandbox.run("rocm-init health").exited(0);
    assert_eq!(sandbox.report("")["verdict"]["state"], "unchecked");
    assert_eq!(
        steering(
            sandbox
                .serve("")
                .has("ROCM_INIT_DEVICE", "gpu")
                .never_mentions("warning")
        ),
        ""
    );
    assert_eq!(
        steering(
            sandbox
                .stack("/opt/rocm/lib", "")
                .serve("")
                .never_mentions("warning")
        ),
        ""
    );
}

#[test]
fn the_server_learns_the_real_chip_and_whether_it_has_bf16() {
    for (gpus, targets, gfx, bf16) in [
        ("gfx1031", "gfx1030", "gfx1031", "0"),
        ("gfx1031", "gfx1031", "gfx1031", "0"),
        ("gfx906", "gfx906", "gfx906", "0"),
        ("gfx90a", "gfx90a", "gfx90a", "1"),
        ("gfx1036 gfx1201", "gfx1036 gfx1201", "gfx1201", "1"),
        ("gfx1201 gfx1030", USUAL, "gfx1201", "0"),
    ] {
        let start = container(gpus, targets).serve("ROCM_INIT_DEVICE=cpu ROCM_INIT_GFX=stale");
        start
            .has("ROCM_INIT_DEVICE", "gpu")
            .has("ROCM_INIT_GFX", gfx)
            .has("ROCM_INIT_BF16", bf16);
    }
}

#[test]
fn cpu_hides_every_gpu_even_over_the_users_mask() {
    let sandbox = container("gfx1201", USUAL);
    let start = sandbox.run("HIP_VISIBLE_DEVICES=0 ROCM_INIT_GFX=stale rocm-init --cpu printenv");
    start
        .has("ROCM_INIT_DEVICE", "cpu")
        .lacks("ROCM_INIT_GFX")
        .lacks("ROCM_INIT_BF16")
        .never_mentions("warning");
    for mask in MASKS {
        start.has(mask, "-1");
    }
    sandbox.run("rocm-init health --cpu").exited(0);
    sandbox.run("rocm-init doctor --gpu off").exited(0);
    assert_eq!(sandbox.probe_runs(), 0);
}

#[test]
fn gpus_out_of_reach_are_left_out_of_the_numbers_and_cpu_nodes_count() {
    let sandbox = container("gfx900 gfx900 gfx900 gfx900", USUAL);
    sandbox
        .cpu(1)
        .gpu(9, &target("gfx1201"))
        .gpu(10, &target("gfx1036"))
        .gpu(11, &target("gfx1031"));
    // An immutable file answers EPERM, as the device cgroup does.
    sandbox.prepare(&format!(
        "cd /dev/dri; rm renderD129; chattr +i renderD130; chmod 0 {NODES}/4/properties"
    ));
    assert_eq!(
        steering(&sandbox.serve("")),
        "HIP=0,1 OVERRIDE_4=10.3.0 ROCR=0,2"
    );
}

#[test]
fn partitions_are_gpus_of_one_model_and_share_a_uuid() {
    let sandbox = container("gfx942", "gfx942");
    for node in 1..=8 {
        sandbox.gpu(node, &format!("{}\nunique_id 255", target("gfx942")));
    }
    sandbox.serve("").logged("on 8 x gfx942\n");
    assert_eq!(sandbox.probe_runs(), 1);
    sandbox
        .serve("ROCR_VISIBLE_DEVICES=GPU-00000000000000ff")
        .logged("selects no GPU");
    // ROCr reads a leading zero as octal, and 08 is no such number.
    sandbox.gpu(9, &target("gfx942"));
    sandbox
        .serve("ROCR_VISIBLE_DEVICES=010")
        .logged("on gfx942\n");
    sandbox
        .serve("ROCR_VISIBLE_DEVICES=08")
        .logged("selects no GPU");
}

#[test]
fn old_kernels_and_apus_are_read_by_pci_id() {
    for (properties, gfx, integrated) in [
        ("device_id 26720", Some("gfx900"), false),
        ("device_id 5597\ncpu_cores_count 8", Some("gfx902"), true),
        (
            "device_id 5686\ngfx_target_version 90002",
            Some("gfx90c"),
            true,
        ),
        (
            "device_id 29856\ngfx_target_version 90402",
            Some("gfx942"),
            true,
        ),
        ("device_id 1", None, false),
    ] {
        let report = container("gfx900", "gfx900").gpu(1, properties).report("");
        assert_eq!(
            (
                report["gpus"][0]["gfx"].as_str(),
                &report["gpus"][0]["integrated"]
            ),
            (gfx, &integrated.into())
        );
        assert_eq!(report["verdict"]["device"], "gpu");
    }
}

#[test]
fn a_small_dev_shm_is_mentioned_only_with_several_discrete_gpus() {
    container("gfx1201 gfx1151", USUAL)
        .serve("")
        .never_mentions("/dev/shm");
    let sandbox = container("gfx1201 gfx1201", USUAL);
    sandbox
        .serve("")
        .logged("Fix: add --shm-size 8g (`shm_size:` in Compose)\n");
    sandbox
        .tmpfs("/dev/shm", "size=1g")
        .serve("")
        .never_mentions("/dev/shm");
}

#[test]
fn an_mi300a_stays_beside_a_card() {
    let sandbox = container("gfx942 gfx942", "gfx942");
    sandbox.gpu(1, &format!("device_id 29856\n{}", target("gfx942")));
    assert_eq!(steering(&sandbox.serve("")), "HIP=1,0");
}
