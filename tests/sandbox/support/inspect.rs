//! Questions and set-ups that several groups of tests share.

use super::{Running, Sandbox};
use crate::common::{Finish, Outcome, in_checkout, wait_for};
use std::process::Command;

pub const ROOT: (u32, u32) = (0, 0);
pub const APP: (u32, u32) = (1000, 1000);

pub trait Quiet {
    /// Exit status 0, and no warning.
    fn is_quiet(&self) -> &Self;
}

impl Quiet for Outcome {
    #[track_caller]
    fn is_quiet(&self) -> &Self {
        self.exited(0).never_mentions("warning")
    }
}

impl Sandbox {
    /// An image whose user is app, with the empty volume /data.
    pub fn with_volume() -> Self {
        let mut sandbox = Self::new();
        sandbox
            .env("ROCM_INIT_USER=app")
            .env("ROCM_INIT_VOLUME=/data")
            .volume("/data");
        sandbox
    }

    /// The files that make a start believe in a GPU.
    pub fn plug_in_gpu(&self) -> &Self {
        let topology = self.path("/sys/class/kfd/kfd/topology");
        Command::new(in_checkout("tests/sim/topology.sh"))
            .arg(topology)
            .arg("gfx1201")
            .succeed();
        for node in ["/dev/kfd", "/dev/dri/renderD128"] {
            self.write(node, "").chown(node, 0, 44).chmod(node, 0o660);
        }
        self
    }

    /// Creates this many empty files of root's.
    pub fn fill(&self, folder: &str, count: usize) -> &Self {
        let folder = self.folder(folder);
        (0..count).for_each(|number| {
            drop(std::fs::File::create(folder.join(number.to_string())).unwrap())
        });
        self
    }

    /// How many entries `find` prints.
    #[track_caller]
    pub fn count(&self, arguments: &str) -> usize {
        self.run(&format!("find {arguments} -printf ."))
            .exited(0)
            .stdout
            .len()
    }

    /// The words are paths.
    #[track_caller]
    pub fn owns(&self, owner: (u32, u32), paths: &str) -> &Self {
        for path in paths.split_whitespace() {
            assert_eq!(self.owner(path), owner, "{path}");
        }
        self
    }

    #[track_caller]
    pub fn owns_all(&self, (uid, gid): (u32, u32), trees: &str) -> &Self {
        assert_eq!(
            self.count(&format!("{trees} ! ( -uid {uid} -gid {gid} )")),
            0,
            "not {uid}:{gid}'s, in {trees}"
        );
        self
    }

    /// Runs `rocm-init true` on one core, and stops it just after the `nth` system call `call`.
    /// `only` is an option of strace. `finish` lets it go on, and a drop kills it.
    pub fn pause_after(&self, call: &str, nth: usize, only: &str) -> Running {
        self.write("/run/trace", "");
        let script = format!(
            "core=$(taskset -cp 1 | grep -o '[0-9]*$')
             taskset -c $core strace -f -o /run/trace {only} -e {call} -e inject={call}:signal=STOP:when={nth} \
                 rocm-init true &
             cat; kill -CONT -1; wait $!"
        );
        let running = self.spawn(&["sh", "-c", &script]);
        wait_for("the pause", || {
            self.read("/run/trace")
                .contains("stopped by SIGSTOP")
                .then_some(())
        });
        running
    }
}
