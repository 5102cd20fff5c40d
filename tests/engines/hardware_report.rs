//! `tests/hardware.sh`, the report for owners of a real GPU.

use crate::support::{Finish, Host, Image, Outcome, ROCM_INIT, Run, in_checkout};

fn report(host: &Host, run: &mut Run) -> Outcome {
    run.flags("--env=HF_TOKEN=not-for-reports");
    let mut script = host.program(in_checkout("tests/hardware.sh"));
    script
        .env("ENGINE", host.engine.program())
        .env("ROCM_INIT", ROCM_INIT);
    let report = script.arg(&run.image).args(&run.flags).finish();
    report
        .never_mentions("not-for-reports")
        .never_mentions(&run.image);
    report
}

on_both_engines!(
    a_working_gpu_passes,
    a_gpu_with_a_broken_lane_fails,
    a_check_that_cannot_run_is_no_pass
);

fn a_working_gpu_passes(host: &Host) {
    let report = report(host, host.run(Image::Rocm).gpu().small_workload());
    report.exited(0).printed(
        "ok      doctor finds no problem\n\
         ok      the GPU is still there after the drop from root\n\
         ok      a test kernel gives the right result\n\
         ok      a cold warm-up completes\n\
         ok      the next start runs no probe\n\
         ok      health passes\n\
         ok      a stop reaches the server\n\
         ok      --cpu hides the GPU\n\
         n/a     PyTorch's convolutions are right\n",
    );
}

fn a_gpu_with_a_broken_lane_fails(host: &Host) {
    let mut run = host.run(Image::Rocm);
    run.gpu().small_workload().flags("--env=SIM_FAULT=lane");
    report(host, &mut run)
        .exited(1)
        .printed("a test kernel gave a wrong result on gfx1201")
        .printed("FAILED  doctor finds no problem")
        .printed("FAILED  a test kernel gives the right result")
        .printed("FAILED  health passes");
}

fn a_check_that_cannot_run_is_no_pass(host: &Host) {
    let report = report(host, host.run(Image::Foreign).gpu());
    report
        .exited(0)
        .printed("n/a     a test kernel")
        .printed("n/a     a cold warm-up")
        .printed("ok      health");
}
