//! What a program's ELF headers say about where it can run.

use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, Endianness, Object, elf};

pub struct Program {
    pub machine: Architecture,
    /// The dynamic loader that it asks for.
    pub loader: Option<String>,
    pub needs_shared_libraries: bool,
}

impl Program {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let file = ElfFile64::<Endianness>::parse(bytes).context("it is no 64-bit ELF program")?;
        let mut loader = None;
        for header in file.elf_program_headers() {
            if let Some(path) = header.interpreter(file.endian(), bytes)? {
                loader = Some(String::from_utf8_lossy(path).into_owned());
            }
        }
        let dynamic = file.elf_dynamic_table()?;
        Ok(Self {
            machine: file.architecture(),
            loader,
            needs_shared_libraries: dynamic.iter().any(|entry| entry.tag == elf::DT_NEEDED),
        })
    }
}
