//! Reads a core that QEMU wrote: which program died of what, and with which arguments and variables.
//!
//! A step wrote the file, so no number in it is trusted.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::process::Signal;

const ET_CORE: u64 = 4;
const EM_386: u64 = 3;
const EM_MIPS: u64 = 8;
const EM_LOONGARCH: u64 = 258;
const PT_LOAD: u64 = 1;
const PT_NOTE: u64 = 4;
const NT_PRSTATUS: u64 = 1;
const NT_PRPSINFO: u64 = 3;
const NT_AUXV: u64 = 6;
const AT_EXECFN: u64 = 31;
const AT_SYSINFO: u64 = 32;
/// Where a thread's status has its signal, and on i386 its `eip` and `esp`.
const SIGNAL_AT: usize = 12;
const EIP_AT: usize = 120;
const ESP_AT: usize = 132;
/// The signals that MIPS gives other numbers.
const MIPS_SIGNALS: [(u64, Signal); 7] = [
    (10, Signal::BUS),
    (12, Signal::SYS),
    (16, Signal::USR1),
    (17, Signal::USR2),
    (29, Signal::PROF),
    (30, Signal::XCPU),
    (31, Signal::XFSZ),
];
/// The size of a LoongArch thread's status up to the end of its registers.
const LOONGARCH_STATUS_BYTES: usize = 472;
const COMMAND_BYTES: usize = 80;
const MAX_NOTE_BYTES: u64 = 8 << 20;
/// How much of the top of the stack is searched for arguments and variables.
const STRING_BYTES: u64 = 256 << 10;

struct Segment {
    header_at: u64,
    kind: u64,
    offset: u64,
    address: u64,
    size: u64,
}

struct Note {
    kind: u64,
    offset: u64,
    bytes: Vec<u8>,
}

pub struct CoreFile {
    file: File,
    /// 4 or 8.
    word: usize,
    is_big_endian: bool,
    machine: u64,
    segments: Vec<Segment>,
    notes: Vec<Note>,
}

impl CoreFile {
    /// `None` if it is no core, or is still being written.
    pub fn read(file: File) -> Option<Self> {
        let header = read_at(&file, 0, 64).filter(|header| header.starts_with(b"\x7fELF"))?;
        let word = if header[4] == 2 { 8 } else { 4 };
        let mut core = Self { file, word, is_big_endian: header[5] == 2, machine: 0, segments: vec![], notes: vec![] };
        core.number(&header, 16, 2).filter(|kind| *kind == ET_CORE)?;
        core.machine = core.number(&header, 18, 2)?;
        let (table_at, count) = (core.number(&header, 24 + word, word)?, core.number(&header, 32 + 3 * word, 2)?);
        let entry_bytes = 8 + 6 * word;
        let table = read_at(&core.file, table_at, count * entry_bytes as u64)?;
        for (entry, header_at) in table.chunks(entry_bytes).zip((table_at..).step_by(entry_bytes)) {
            let [offset, address, size] = [1, 2, 4].map(|index| core.number(entry, index * word, word));
            let kind = core.number(entry, 0, 4)?;
            core.segments.push(Segment { header_at, kind, offset: offset?, address: address?, size: size? });
        }
        core.notes = core.read_notes()?;
        Some(core)
    }

    fn read_notes(&self) -> Option<Vec<Note>> {
        let segment = self.segments.iter().find(|segment| segment.kind == PT_NOTE)?;
        let all = read_at(&self.file, segment.offset, segment.size.min(MAX_NOTE_BYTES))?;
        let mut notes = Vec::new();
        let mut at = 0;
        while let [Some(name), Some(size), Some(kind)] = [0, 4, 8].map(|field| self.number(&all, at + field, 4)) {
            let start = at + 12 + name.next_multiple_of(4) as usize;
            let Some(bytes) = all.get(start..start + size as usize) else { break };
            notes.push(Note { kind, offset: segment.offset + start as u64, bytes: bytes.to_vec() });
            at = start + size.next_multiple_of(4) as usize;
        }
        Some(notes)
    }

    fn number(&self, bytes: &[u8], at: usize, width: usize) -> Option<u64> {
        let digits = bytes.get(at..at + width)?.iter();
        let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        Some(if self.is_big_endian { digits.fold(0, push) } else { digits.rev().fold(0, push) })
    }

    fn notes_of(&self, kind: u64) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(move |note| note.kind == kind)
    }

    fn auxiliary(&self, key: u64) -> Option<u64> {
        let mut pairs = self.notes_of(NT_AUXV).next()?.bytes.chunks(2 * self.word);
        self.number(pairs.find(|pair| self.number(pair, 0, self.word) == Some(key))?, self.word, self.word)
    }

    /// The memory before an address and from it on, as far as its segment goes.
    fn memory(&self, address: u64, before: u64, after: u64) -> Option<(Vec<u8>, Vec<u8>)> {
        let holds =
            |it: &&Segment| it.kind == PT_LOAD && address.checked_sub(it.address).is_some_and(|at| at < it.size);
        let segment = self.segments.iter().find(holds)?;
        let inside = address - segment.address;
        let (at, before) = (segment.offset.checked_add(inside)?, before.min(inside));
        read_at(&self.file, at - before, before).zip(read_at(&self.file, at, after.min(segment.size - inside)))
    }

    pub fn size(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    /// By this machine's number for it.
    pub fn signal(&self) -> i32 {
        let signals = self.notes_of(NT_PRSTATUS).filter_map(|thread| self.number(&thread.bytes, SIGNAL_AT, 2));
        let number = signals.max().unwrap_or(0);
        let own = MIPS_SIGNALS.iter().find(|(known, _)| self.machine == EM_MIPS && *known == number);
        own.map_or(number as i32, |(_, signal)| signal.as_raw())
    }

    /// The start of the command line.
    pub fn command(&self) -> String {
        let info = self.notes_of(NT_PRPSINFO).next().map_or(&[][..], |note| &note.bytes);
        text(&info[info.len().saturating_sub(COMMAND_BYTES)..]).trim_end().to_owned()
    }

    /// The program's path as it was started, and its variables and arguments. They lie just before that path.
    pub fn program_and_strings(&self) -> Option<(String, Vec<String>)> {
        let (before, path) = self.memory(self.auxiliary(AT_EXECFN)?, STRING_BYTES, 4096)?;
        let strings = before.rsplit(|byte| *byte == 0).skip(1).take_while(|string| !string.is_empty());
        Some((text(&path), strings.map(text).collect()))
    }

    /// Writes a copy in which gdb can find its way.
    pub fn copy_for_gdb(&self, mut copy: &File) -> io::Result<()> {
        io::copy(&mut &self.file, &mut copy)?;
        // QEMU leaves out the pages that begin a program or a library. gdb would read them as zeros, and then refuse
        // to relocate the program.
        for segment in self.segments.iter().filter(|segment| segment.kind == PT_LOAD && segment.size == 0) {
            copy.write_all_at(&[0; 4], segment.header_at)?;
        }
        // It leaves out its vDSO too, so gdb cannot unwind an i386 thread that is in a system call. Return from it.
        let entry = self.auxiliary(AT_SYSINFO).filter(|_| self.machine == EM_386);
        for thread in self.notes_of(NT_PRSTATUS) {
            if let Some((entry, eip)) = entry.zip(self.number(&thread.bytes, EIP_AT, 4))
                && eip.wrapping_sub(entry) <= 2
                && let Some(esp) = self.number(&thread.bytes, ESP_AT, 4)
                && let Some((_, caller)) = self.memory(esp, 0, 4)
            {
                copy.write_all_at(&caller, thread.offset + EIP_AT as u64)?;
                copy.write_all_at(&(esp as u32).wrapping_add(4).to_le_bytes(), thread.offset + ESP_AT as u64)?;
            }
        }
        if self.machine == EM_LOONGARCH { self.add_short_statuses(copy) } else { Ok(()) }
    }

    /// gdb 16 takes a LoongArch thread's status only if it ends with the registers, and crashes on a core with none
    /// such. A status of another size is ignored, so move the notes to the end, with each thread's in both.
    fn add_short_statuses(&self, copy: &File) -> io::Result<()> {
        let Some(segment) = self.segments.iter().find(|segment| segment.kind == PT_NOTE) else { return Ok(()) };
        let mut notes = read_at(&self.file, segment.offset, segment.size.min(MAX_NOTE_BYTES)).unwrap_or_default();
        for thread in self.notes_of(NT_PRSTATUS).filter(|thread| thread.bytes.len() > LOONGARCH_STATUS_BYTES) {
            notes.extend([5, LOONGARCH_STATUS_BYTES as u32, NT_PRSTATUS as u32].into_iter().flat_map(u32::to_le_bytes));
            notes.extend(b"CORE\0\0\0\0");
            notes.extend(&thread.bytes[..LOONGARCH_STATUS_BYTES]);
        }
        let end = self.size().next_multiple_of(8);
        copy.write_all_at(&notes, end)?;
        copy.write_all_at(&end.to_le_bytes(), segment.header_at + 8)?;
        copy.write_all_at(&(notes.len() as u64).to_le_bytes(), segment.header_at + 32)
    }
}

fn read_at(file: &File, offset: u64, count: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; count as usize];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

/// Up to the first NUL.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// A 64-bit core of one thread, which died of `signal`.
    fn core(machine: u64, signal: u8) -> CoreFile {
        let mut bytes = vec![0; 140 + 480];
        bytes[..6].copy_from_slice(b"\x7fELF\x02\x01");
        let header = [(16, ET_CORE), (18, machine), (32, 64), (56, 1)];
        let note = [(64, PT_NOTE), (72, 120), (96, 500), (120, 5), (124, 480), (128, NT_PRSTATUS)];
        for (at, value) in header.into_iter().chain(note) {
            bytes[at..at + 2].copy_from_slice(&(value as u16).to_le_bytes());
        }
        bytes[140 + SIGNAL_AT] = signal;
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes).unwrap();
        CoreFile::read(file).unwrap()
    }

    #[test]
    fn a_signal_of_mips_gets_this_machines_number() {
        assert_eq!(core(EM_MIPS, 10).signal(), Signal::BUS.as_raw());
        assert_eq!(core(EM_LOONGARCH, 10).signal(), 10);
    }

    #[test]
    fn gdb_gets_a_loongarch_status_in_both_sizes() {
        let (core, copy) = (core(EM_LOONGARCH, 11), tempfile::tempfile().unwrap());
        io::Seek::rewind(&mut &core.file).unwrap();
        core.copy_for_gdb(&copy).unwrap();
        let copy = CoreFile::read(copy).unwrap();
        let statuses = copy.notes_of(NT_PRSTATUS).map(|note| (note.bytes.len(), note.bytes[SIGNAL_AT]));
        assert_eq!(Vec::from_iter(statuses), [(480, 11), (472, 11)]);
    }
}
