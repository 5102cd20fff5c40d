//! The stable names of this folder's findings.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    BytecodeNotKept,
    CacheMended,
    CacheNoexec,
    CacheOnNetwork,
    CompileLock,
}
