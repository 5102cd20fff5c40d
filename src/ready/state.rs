//! How far the warm-up requests have got. The start writes it, and `health` reads it.

use crate::base::text;
use crate::host::live_file::LiveFile;
use crate::host::processes::Process;
use crate::root::User;
use crate::settings::Request;
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Ready,
    /// With what `health` says.
    NotReady(String),
}

pub struct StateFile(Option<LiveFile>);

impl StateFile {
    /// Named after the requests, so that it never vouches for others.
    pub fn of(user: &User, requests: &[Request]) -> Self {
        let lines = requests
            .iter()
            .map(|request| format!("{request}{}", request.url.target()));
        let hash = xxhash_rust::xxh3::xxh3_64(text::join(lines, "\n").as_bytes());
        Self(LiveFile::named(&format!(
            "ready-{}-{hash:016x}",
            user.identity().uid
        )))
    }

    /// Tells whether it could. The state holds while `init` lives.
    pub fn write(&self, init: &Process, state: &State) -> bool {
        let (Some(file), Ok(content)) = (&self.0, serde_json::to_vec(state)) else {
            return false;
        };
        file.publish(init, &content)
    }

    pub fn read(&self) -> Option<State> {
        serde_json::from_slice(&self.0.as_ref()?.find_own()?).ok()
    }
}
