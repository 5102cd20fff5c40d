//! What rocm-init and the probe say to each other.

/// Sets replies apart from whatever ROCm prints into the same pipe.
const MARK: &str = "@rocm-init-probe ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    /// Multiply two matrices with rocBLAS and check the numbers.
    Verify,
    /// Run convolutions as the server would.
    Compile,
    /// Benchmark convolutions, so that MIOpen records the winners.
    Tune,
    /// Have HIP load the code object that a line of input names.
    Load,
}

impl Task {
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Verify, Self::Compile, Self::Tune, Self::Load];
        all.into_iter().find(|task| format!("{task:?}") == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    Failed,
    WrongResult,
    OutOfMemory,
    Unloadable,
    /// HIP finds no code for this GPU in the object.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub status: Status,
    pub detail: String,
}

impl Reply {
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self { status, detail }
    }

    pub fn encode(&self) -> String {
        format!(
            "{MARK}{:?} {}\n",
            self.status,
            self.detail.replace('\n', " ")
        )
    }

    pub fn decode(line: &str) -> Option<Self> {
        use Status::{Done, Failed, OutOfMemory, Refused, Unloadable, WrongResult};
        let (name, detail) = line.split_once(MARK)?.1.split_once(' ')?;
        let status = [Done, Failed, WrongResult, OutOfMemory, Unloadable, Refused]
            .into_iter()
            .find(|status| format!("{status:?}") == name)?;
        Some(Self::new(status, detail))
    }
}
