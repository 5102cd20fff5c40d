//! A container in milliseconds: a scratch root, and new mount and PID namespaces for each start.
#![allow(dead_code)]

mod inspect;
mod running;

pub use inspect::{APP, Quiet, ROOT};
pub use running::Running;

use crate::common::{Outcome, ROCM_INIT};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{Mode, SFlag, makedev, mknod};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

const PASSWD: &str = "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n\
                      other:x:1001:1001::/home/other:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n";
const GROUP: &str = "root:x:0:\nwheel:x:10:root\naudio:x:29:other,app\nvideo:x:44:\napp:x:1000:\nother:x:1001:\n\
                     nogroup:x:65534:\n";
const PATH: &str = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const DEVICES: [(&str, u64, u64); 5] = [
    ("null", 1, 3),
    ("zero", 1, 5),
    ("full", 1, 7),
    ("urandom", 1, 9),
    ("tty", 5, 0),
];
/// Unlike chroot, this leaves no way back, and still allows a user namespace.
const ENTER: &str =
    r#"cd "$0" && pivot_root . . && umount -nlc . && cd / && exec env --default-signal -i "$@""#;
const NONE: Option<&str> = None;

/// Files and mounts last from one start to the next. The mounts exist only for the calling thread.
/// Every `inside` is an absolute path as the container sees it.
pub struct Sandbox {
    scratch: TempDir,
    variables: Vec<String>,
}

impl Sandbox {
    /// The accounts are root, app (1000, also in audio, 29), other (1001) and nobody.
    pub fn new() -> Self {
        unshare(CloneFlags::CLONE_NEWNS).expect("this suite needs root");
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
        let variables = vec![format!("PATH={PATH}"), "HOME=/root".into()];
        let sandbox = Self {
            scratch: TempDir::new().unwrap(),
            variables,
        };
        sandbox.bind(sandbox.folder("/"), "/");
        for folder in [
            "/proc",
            "/sys",
            "/opt",
            "/run",
            "/root",
            "/home/app",
            "/tmp",
            "/var/tmp",
        ] {
            sandbox.folder(folder);
        }
        sandbox
            .chmod("/root", 0o700)
            .chmod("/tmp", 0o1777)
            .chmod("/var/tmp", 0o1777)
            .chown("/home/app", 1000, 1000);
        sandbox
            .write("/etc/passwd", PASSWD)
            .write("/etc/group", GROUP);
        sandbox.bind_read_only("/usr", "/usr").volume("/usr/local");
        sandbox.bind_read_only(ROCM_INIT, "/usr/local/bin/rocm-init");
        for name in ["bin", "sbin", "lib", "lib64"] {
            sandbox.symlink(&format!("usr/{name}"), &format!("/{name}"));
        }
        sandbox.program("/usr/local/bin/report", include_str!("report.sh"));
        sandbox.program(
            "/usr/local/bin/in-user-namespace",
            include_str!("in-user-namespace.sh"),
        );
        sandbox.add_devices();
        sandbox
    }

    fn add_devices(&self) {
        self.tmpfs("/dev", "mode=755");
        for (name, major, minor) in DEVICES {
            let node = format!("/dev/{name}");
            mknod(
                &self.path(&node),
                SFlag::S_IFCHR,
                Mode::empty(),
                makedev(major, minor),
            )
            .unwrap();
            self.chmod(&node, 0o666);
        }
        self.mount("tmpfs", "/dev/shm", MsFlags::MS_NOEXEC, "size=64m");
        self.mount(
            "devpts",
            "/dev/pts",
            MsFlags::empty(),
            "newinstance,ptmxmode=666",
        );
        self.symlink("pts/ptmx", "/dev/ptmx")
            .symlink("/proc/self/fd", "/dev/fd");
        for (number, name) in ["stdin", "stdout", "stderr"].iter().enumerate() {
            self.symlink(&format!("/proc/self/fd/{number}"), &format!("/dev/{name}"));
        }
    }

    /// Where the test finds a file. Through this, an absolute symlink leads to the machine's files.
    pub fn path(&self, inside: &str) -> PathBuf {
        self.scratch
            .path()
            .join("root")
            .join(inside.trim_start_matches('/'))
    }

    /// Creates a folder with its parents.
    pub fn folder(&self, inside: &str) -> PathBuf {
        let path = self.path(inside);
        fs::create_dir_all(&path).unwrap();
        path
    }

    fn with_parents(&self, inside: &str) -> PathBuf {
        let path = self.path(inside);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Creates a file with its parents.
    pub fn write(&self, inside: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.with_parents(inside), content).unwrap();
        self
    }

    pub fn program(&self, inside: &str, content: &str) -> &Self {
        self.write(inside, content).chmod(inside, 0o755)
    }

    #[track_caller]
    pub fn read(&self, inside: &str) -> String {
        fs::read_to_string(self.path(inside)).expect(inside)
    }

    pub fn exists(&self, inside: &str) -> bool {
        self.path(inside).symlink_metadata().is_ok()
    }

    pub fn symlink(&self, target: &str, inside: &str) -> &Self {
        symlink(target, self.with_parents(inside)).unwrap();
        self
    }

    pub fn chmod(&self, inside: &str, mode: u32) -> &Self {
        fs::set_permissions(self.path(inside), fs::Permissions::from_mode(mode)).unwrap();
        self
    }

    pub fn chown(&self, inside: &str, uid: u32, gid: u32) -> &Self {
        std::os::unix::fs::lchown(self.path(inside), Some(uid), Some(gid)).unwrap();
        self
    }

    #[track_caller]
    pub fn owner(&self, inside: &str) -> (u32, u32) {
        let found = self.path(inside).symlink_metadata().expect(inside);
        (found.uid(), found.gid())
    }

    /// Mounts a file or folder: one of the machine's, or a `path` of this sandbox.
    pub fn bind(&self, source: impl AsRef<Path>, inside: &str) -> &Self {
        if source.as_ref().is_dir() {
            self.folder(inside);
        } else if !self.exists(inside) {
            self.write(inside, "");
        }
        mount(
            Some(source.as_ref()),
            &self.path(inside),
            NONE,
            MsFlags::MS_BIND,
            NONE,
        )
        .unwrap();
        self
    }

    pub fn bind_read_only(&self, source: impl AsRef<Path>, inside: &str) -> &Self {
        let flags = MsFlags::MS_BIND | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY;
        mount(
            NONE,
            &self.bind(source, inside).path(inside),
            NONE,
            flags,
            NONE,
        )
        .unwrap();
        self
    }

    /// Makes what is there read-only. Mounts below it are hidden.
    pub fn read_only(&self, inside: &str) -> &Self {
        self.bind_read_only(self.path(inside), inside)
    }

    /// Mounts a new folder on disk, empty and root's, as an engine does for a missing host folder.
    pub fn volume(&self, inside: &str) -> &Self {
        self.bind(TempDir::new_in(&self.scratch).unwrap().keep(), inside)
            .chmod(inside, 0o755)
    }

    /// The same, under a path that marks it as an engine's volume and not a host folder.
    pub fn named_volume(&self, inside: &str) -> &Self {
        let name = inside.replace('/', "-");
        let source = self.scratch.path().join(format!("volumes/{name}/_data"));
        fs::create_dir_all(&source).unwrap();
        self.bind(source, inside)
    }

    /// With options such as `size=1m,mode=755`.
    pub fn tmpfs(&self, inside: &str, options: &str) -> &Self {
        self.mount("tmpfs", inside, MsFlags::empty(), options)
    }

    pub fn mount(&self, kind: &str, inside: &str, flags: MsFlags, options: &str) -> &Self {
        mount(
            Some(kind),
            &self.folder(inside),
            Some(kind),
            flags,
            Some(options),
        )
        .unwrap();
        self
    }

    /// `NAME=VALUE`, for every later start. A later one wins.
    pub fn env(&mut self, variable: &str) -> &mut Self {
        self.variables.push(variable.into());
        self
    }

    /// Starts root's PID 1 in the background. As with `env`, the first words may be `NAME=VALUE`.
    pub fn spawn(&self, words: &[&str]) -> Running {
        let mut command = Command::new("setsid");
        command.args(["unshare", "--pid", "--fork", "--kill-child"]);
        command.arg(format!("--mount-proc={}", self.path("/proc").display()));
        command
            .args(["/bin/sh", "-c", ENTER])
            .arg(self.path("/"))
            .args(&self.variables)
            .args(words);
        command
            .env_clear()
            .env("PATH", PATH)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Running::new(
            command.spawn().unwrap(),
            format!("{:?} {words:?}", &self.variables[2..]),
        )
    }

    /// Runs a line that is split as a shell would, but not expanded: `PUID=5 rocm-init sh -c 'id -u'`.
    pub fn run(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    /// The same in the background.
    pub fn start(&self, line: &str) -> Running {
        self.spawn(
            &shlex::split(line)
                .expect(line)
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>(),
        )
    }

    /// Runs a script as root. The shell is PID 1 until it says `exec`.
    pub fn sh(&self, script: &str) -> Outcome {
        self.spawn(&["sh", "-ec", script]).finish()
    }

    /// A script that must succeed.
    #[track_caller]
    pub fn prepare(&self, script: &str) -> &Self {
        self.sh(script).exited(0);
        self
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Never delete through a mount.
        let root = self.path("/");
        while umount2(&root, MntFlags::MNT_DETACH).is_ok() {}
        let is_mounted = root.join("usr/bin").exists();
        self.scratch.disable_cleanup(is_mounted);
    }
}
