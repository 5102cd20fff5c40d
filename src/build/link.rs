//! Makes rocm-init static, and proves on a small program that this works with the user's tools.

use crate::elf::Program;
use crate::from_cargo;
use anyhow::{Context, Result, ensure};
use object::Architecture;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The shared libraries that Rust's standard library asks for, and their static equivalents.
/// Before glibc 2.34, the last four were more than empty archives.
const STATIC_LIBRARIES: [(&str, &str); 7] = [
    ("c", "-l:libc.a -l:libgcc.a -l:libgcc_eh.a"),
    ("m", "-l:libm.a"),
    ("gcc_s", "-l:libgcc_eh.a -l:libgcc.a"),
    ("dl", "-l:libdl.a"),
    ("pthread", "-l:libpthread.a"),
    ("rt", "-l:librt.a"),
    ("util", "-l:libutil.a"),
];

/// Threads are what a faulty static link breaks first.
const TRIAL_SOURCE: &str = "fn main() { std::thread::spawn(|| ()).join().unwrap() }";

/// Returns the kind of CPU that the linker builds for.
pub fn make_static(out: &Path) -> Result<Architecture> {
    let features = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let arguments = if features.split(',').any(|name| name == "crt-static") {
        Vec::new()
    } else {
        replace_shared_libraries(out)?
    };
    let trial = link_trial(out, &arguments)?;
    let machine = check_trial(&trial)?;
    for argument in arguments {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(machine)
}

/// `crt-static` is the proper way, but only RUSTFLAGS can ask for it, and `cargo install` takes none
/// from a package. So in place of each shared library, the linker finds a script that names archives.
fn replace_shared_libraries(out: &Path) -> Result<Vec<String>> {
    for (name, archives) in STATIC_LIBRARIES {
        let script = format!("GROUP({archives})\n");
        fs::write(out.join(format!("lib{name}.so")), script)?;
    }
    // Not every glibc can start a static program that is position-independent.
    Ok(vec![
        format!("-L{}", out.display()),
        "-static".to_owned(),
        "-no-pie".to_owned(),
    ])
}

/// Nothing of a package runs after its own link, so a small program is linked the same way first.
fn link_trial(out: &Path, link_arguments: &[String]) -> Result<PathBuf> {
    let (source, program) = (out.join("trial.rs"), out.join("trial"));
    fs::write(&source, TRIAL_SOURCE)?;

    let mut rustc = Command::new(from_cargo("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(&program);
    rustc.args(["--cap-lints=allow", "-Cstrip=symbols"]);
    rustc.args(["--target", &from_cargo("TARGET")?]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let user_flags = from_cargo("CARGO_ENCODED_RUSTFLAGS")?;
    rustc.args(user_flags.split_terminator('\x1f'));
    for argument in link_arguments {
        rustc.arg(format!("-Clink-arg={argument}"));
    }

    let output = rustc.output().context("cannot run rustc")?;
    ensure!(
        output.status.success(),
        "{}\ncannot link a static program; rustc's reason is above. It needs glibc's static \
         libraries for the target: libc6-dev on Debian and Ubuntu, glibc-static on Fedora",
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(program)
}

fn check_trial(path: &Path) -> Result<Architecture> {
    let target = from_cargo("TARGET")?;
    let program =
        Program::parse(&fs::read(path)?).with_context(|| format!("built for {target}"))?;
    ensure!(
        !program.needs_shared_libraries && program.loader.is_none(),
        "the linker takes shared libraries in place of static ones, so rocm-init would crash. \
         The usual cause is a -L in RUSTFLAGS that names the system's libraries\n\
         Remove it, or add `-C target-feature=+crt-static` to RUSTFLAGS and pass `--target {target}`"
    );
    if target == from_cargo("HOST")? {
        let status = Command::new(path).status();
        let status = status.context("cannot run a static trial program")?;
        ensure!(
            status.success(),
            "a static trial program, linked with these RUSTFLAGS and this C library, fails with \
             {status}. So would rocm-init"
        );
    }
    Ok(program.machine)
}
