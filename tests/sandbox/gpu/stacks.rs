//! Finding the ROCm that the server will load, and the targets that it has kernels for.

use super::rig::{Rig, container, host};
use crate::support::Sandbox;
use serde_json::json;

const SITE: &str = "lib/python3.12/site-packages";

fn torch(sandbox: &Sandbox, site: &str, version: &str) {
    let facts = format!(
        "__all__ = ['__version__', 'hip']\n__version__ = '{version}'\nhip: Optional[str] = None\n"
    );
    sandbox.write(&format!("{site}/torch/version.py"), facts);
}

/// A server that prints its environment.
fn script(sandbox: &Sandbox, path: &str, interpreter: &str) {
    sandbox
        .symlink("/bin/sh", interpreter)
        .write(path, format!("#!{interpreter}\nprintenv\n"))
        .chmod(path, 0o755);
}

#[test]
fn every_layout_is_found_and_its_rocblas_is_run() {
    let wheel = |prefix| format!("{prefix}/{SITE}/torch/lib");
    for (folder, variables, layout) in [
        ("/opt/rocm/lib", "", "system"),
        ("/opt/rocm-6.4.1/lib", "", "system"),
        ("/opt/rocm/core-7.13/lib", "", "system"),
        ("/srv/rocm/lib", "ROCM_PATH=/srv/rocm", "system"),
        ("/srv/libs", "LD_LIBRARY_PATH=/none:/srv/libs", "system"),
        ("/srv/env/lib", "CONDA_PREFIX=/srv/env", "system"),
        (
            "/srv/rocm/lib",
            "ROCM_INIT_ROCM_PATH=/srv/rocm",
            "rocm-path",
        ),
        ("/usr/local/lib/ollama/rocm_v7_2", "", "ollama"),
        (&wheel("/usr/local"), "", "pytorch-wheel"),
        (
            "/usr/local/lib/python3.10/dist-packages/torch/lib",
            "",
            "pytorch-wheel",
        ),
        (&wheel("/home/app/.local"), "", "pytorch-wheel"),
        (&wheel("/opt/venv"), "", "pytorch-wheel"),
        (&wheel("/srv/env"), "VIRTUAL_ENV=/srv/env", "pytorch-wheel"),
        (&wheel("/srv/env"), "CONDA_PREFIX=/srv/env", "pytorch-wheel"),
        (
            &wheel("/srv/env"),
            "PATH=/srv/env/bin:/usr/local/bin:/usr/bin",
            "pytorch-wheel",
        ),
        (
            "/srv/packages/torch/lib",
            "PYTHONPATH=/srv/packages",
            "pytorch-wheel",
        ),
        (
            &format!("/opt/venv/{SITE}/_rocm_sdk_libraries/lib"),
            "",
            "therock-wheel",
        ),
        (
            &format!("/opt/venv/{SITE}/_rocm_sdk_libraries_gfx103X_dgpu/lib"),
            "",
            "therock-wheel",
        ),
    ] {
        let sandbox = host("gfx1031");
        sandbox.stack(folder, "gfx1030");
        match layout {
            "pytorch-wheel" => torch(
                &sandbox,
                folder.trim_end_matches("/torch/lib"),
                "2.9.1+rocm6.4",
            ),
            "therock-wheel" => {
                drop(sandbox.folder(&format!("/opt/venv/{SITE}/_rocm_sdk_core/lib")))
            }
            _ => {}
        }
        sandbox
            .serve(variables)
            .has("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
            .never_mentions("warning");
        assert_eq!(
            sandbox.read("/control/runs"),
            "uid 1000, override 10.3.0\n",
            "{folder}"
        );
        let stack = &sandbox.report(variables)["stack"];
        assert_eq!([&stack["layout"], &stack["folder"]], [layout, folder]);
    }
}

#[test]
fn a_distributions_packages_are_found() {
    let sandbox = host("gfx1031");
    sandbox.rocblas("/extra/x86_64-linux-gnu/librocblas.so.4");
    sandbox
        .kernels("/extra/x86_64-linux-gnu/rocblas/4.4.0/library", "gfx1030")
        .extend_usr_lib();
    sandbox.serve("").has("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
}

#[test]
fn a_stack_elsewhere_is_found_only_through_the_linker_cache() {
    let sandbox = host("gfx1031");
    assert!(sandbox.stack("/srv/odd", "gfx1030").report("")["stack"].is_null());
    sandbox
        .prepare("ldconfig /srv/odd")
        .serve("")
        .has("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
}

#[test]
fn the_servers_own_copy_wins_over_every_other() {
    let sandbox = container("gfx1201", "gfx900");
    for (prefix, target) in [
        ("/srv/env", "gfx906"),
        ("/.venv", "gfx908"),
        ("/usr/local", "gfx90a"),
    ] {
        torch(&sandbox, &format!("{prefix}/{SITE}"), "2.9.1+rocm6.4");
        sandbox.stack(&format!("{prefix}/{SITE}/torch/lib"), target);
    }
    sandbox.stack("/srv/lib/ollama/rocm", "gfx942");
    script(&sandbox, "/srv/uvicorn", "/srv/env/bin/python3");
    script(&sandbox, "/srv/vllm", "/usr/local/bin/python3.12");
    script(&sandbox, "/srv/bin/ollama", "/srv/sh");
    for (command, target) in [
        ("/srv/uvicorn", "gfx906"),
        ("true", "gfx908"),
        ("/srv/vllm", "gfx90a"),
        ("/srv/bin/ollama", "gfx942"),
    ] {
        sandbox
            .run(&format!("rocm-init {command}"))
            .logged(&format!("only for {target}."));
    }
    sandbox
        .run("rocm-init --rocm-path /opt/rocm /srv/uvicorn")
        .logged("only for gfx900.");
}

#[test]
fn targets_come_from_every_form_of_kernel_files() {
    const TENSILE: &str = "/opt/rocm/lib/rocblas/library";
    let packs = format!("/opt/venv/{SITE}/torch/.kpack");
    for (files, targets) in [
        (
            "T/TensileLibrary_lazy_gfx1100.dat T/TensileLibrary_lazy_gfx90a.yaml T/Kernels.so-000-gfx803.hsaco",
            "gfx90a gfx1100",
        ),
        ("T/TensileLibrary_gfx1030.dat", "gfx1030"),
        (
            "T/TensileLibrary.dat T/TensileLibrary_gfx900.co T/Kernels.so-000-gfx906-xnack-.hsaco",
            "gfx900 gfx906",
        ),
        (
            "T/gfx1201/TensileLibrary_lazy_gfx1201.dat T/gfx942-xnack+/TensileLibrary_lazy_gfx942.dat",
            "gfx942 gfx1201",
        ),
        (
            "/opt/rocm/.kpack/blas_lib_gfx1151.kpack /opt/rocm/.kpack/fft_lib_gfx1100.kpack",
            "gfx1151",
        ),
        (
            "T/gfx90a/x T/gfx1100/x P/torch_gfx90a:xnack+.kpack P/torch_gfx110x.kpack P/torch_gfx1201.kpack",
            "gfx90a",
        ),
    ] {
        let sandbox = container("gfx1201", "");
        torch(&sandbox, &format!("/opt/venv/{SITE}"), "2.11.0+rocm7.13");
        for file in files.split(' ') {
            sandbox.write(
                &file
                    .replace("T/", &format!("{TENSILE}/"))
                    .replace("P/", &format!("{packs}/")),
                "",
            );
        }
        assert_eq!(
            sandbox.report("")["stack"]["targets"],
            json!(targets.split(' ').collect::<Vec<_>>()),
            "{files}"
        );
    }
}

#[test]
fn rocblas_tensile_libpath_replaces_the_usual_folder() {
    let sandbox = container("gfx1031", "gfx1030");
    sandbox
        .kernels("/srv/kernels", "gfx1031")
        .serve("ROCBLAS_TENSILE_LIBPATH=/srv/kernels")
        .logged("on gfx1031\n");
}

#[test]
fn a_pytorch_that_is_not_rocms_is_blamed_on_the_image() {
    let (sandbox, site) = (host("gfx1150"), format!("/opt/venv/{SITE}"));
    sandbox.folder(&format!("{site}/torch"));
    sandbox.serve("").never_mentions("PyTorch");
    torch(&sandbox, &site, "2.9.1+cu130");
    sandbox
        .serve("")
        .has("ROCM_INIT_DEVICE", "cpu")
        .logged("2.9.1+cu130")
        .logged("is a CUDA build");
    // With a ROCm beside it, the server may well be another program.
    sandbox
        .stack("/opt/rocm/lib", "gfx1150")
        .serve("")
        .has("ROCM_INIT_DEVICE", "gpu")
        .logged("Fix: rebuild the image");
    sandbox.run("rocm-init doctor").exited(1);
    torch(&sandbox, &site, "2.9.1+cpu");
    sandbox
        .run("rocm-init doctor")
        .exited(0)
        .printed("is a CPU build");
}

#[test]
fn two_rocm_versions_on_the_library_path_are_noticed() {
    let (sandbox, site) = (container("gfx1201", "gfx1201"), format!("/opt/venv/{SITE}"));
    sandbox
        .write("/opt/rocm/lib/libamdhip64.so", "")
        .write("/opt/rocm/.info/version", "7.2.0-43\n");
    sandbox.stack(&format!("{site}/torch/lib"), "gfx1201");
    torch(&sandbox, &site, "2.9.1+rocm6.4");
    sandbox.serve("").never_mentions("mixes");
    sandbox
        .serve("LD_LIBRARY_PATH=/opt/rocm/lib")
        .logged("mixes ROCm 7.2.0 in /opt/rocm/lib with the server's ROCm 6.4");
    torch(&sandbox, &site, "2.10.0+rocm7.2");
    sandbox
        .serve("LD_LIBRARY_PATH=/opt/rocm/lib")
        .never_mentions("mixes");
}
