//! Which chips the server supports, and how it wants to be told of them.

use super::masks::Reader;
use super::quirks::{self, Need, OwnList};
use crate::base::gfx::Gfx;
use crate::image::{Image, Stack};
use crate::settings::Settings;
use std::cell::OnceCell;

/// What the plan needs to know about the server.
pub trait Support {
    /// `None` if that is unknown.
    fn has(&self, gfx: Gfx) -> Option<bool>;
    /// False if `has` speaks only for some of the server's libraries.
    fn is_complete(&self) -> bool;
    fn takes_overrides_per_node(&self) -> bool;
    fn mask_reader(&self) -> Reader;
}

/// The targets of the server's libraries, less those that a list of its own refuses.
pub struct ServerSupport<'start> {
    image: &'start Image<'start>,
    /// The setting `targets` replaces all that is read.
    is_stated: bool,
    own_list: OnceCell<Option<OwnList>>,
}

impl<'start> ServerSupport<'start> {
    pub fn new(image: &'start Image<'start>, settings: &Settings) -> Self {
        Self {
            image,
            is_stated: !settings.targets.is_empty(),
            own_list: OnceCell::new(),
        }
    }

    fn own_list(&self) -> Option<OwnList> {
        let pick = |need| match need {
            Need::OwnList(list) if !self.is_stated => Some(list),
            _ => None,
        };
        *self
            .own_list
            .get_or_init(|| quirks::of(self.image, pick).next())
    }

    /// The part of the server that refuses this target by name.
    pub fn refuser(&self, gfx: Gfx) -> Option<&'static str> {
        let list = self.own_list()?;
        (!list.chips.contains(&&*gfx.to_string())).then_some(list.owner)
    }

    /// The part of the server that has no kernels for this target.
    pub fn lacking(&self, gfx: Gfx) -> Option<String> {
        let refuser = self.refuser(gfx).map(String::from);
        refuser.or_else(|| self.image.targets().lacking(gfx))
    }

    /// The names of the supported targets.
    pub fn list(&self) -> Vec<String> {
        let Some(list) = self.own_list() else {
            return self.image.targets().list();
        };
        let is_supported =
            |name: &&&str| Gfx::from_name(name).is_some_and(|gfx| self.has(gfx) != Some(false));
        list.chips
            .iter()
            .filter(is_supported)
            .map(ToString::to_string)
            .collect()
    }
}

impl Support for ServerSupport<'_> {
    fn has(&self, gfx: Gfx) -> Option<bool> {
        match self.refuser(gfx) {
            Some(_) => Some(false),
            None => self.image.targets().has(gfx),
        }
    }

    fn is_complete(&self) -> bool {
        let has_unknown_list = self.own_list().is_none()
            && quirks::any(self.image, |need| matches!(need, Need::UnknownList));
        self.is_stated || (self.image.targets().are_the_servers() && !has_unknown_list)
    }

    fn takes_overrides_per_node(&self) -> bool {
        self.image
            .stack()
            .is_some_and(Stack::takes_overrides_per_node)
            && !quirks::any(self.image, |need| matches!(need, Need::PlainOverride))
    }

    fn mask_reader(&self) -> Reader {
        let pick = |need| match need {
            Need::Masks(reader) => Some(reader),
            _ => None,
        };
        quirks::of(self.image, pick)
            .next()
            .unwrap_or(Reader::Tolerant)
    }
}
