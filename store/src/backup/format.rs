//! The backup file: JSON lines in one zstd frame, whose checksum covers them all.
//!
//! A header comes first. Each table is a line with its name and columns, and then an array for each row, with bytes
//! in base64. The last line counts the rows.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use portbot_model::Millis;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::error::{BackupError, Result};
use super::tables::{Cell, Kind, Table};

/// Raised whenever an older reader could misread the file.
const FORMAT: u32 = 1;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const MAX_HEADER_BYTES: u64 = 4096;
/// Far above the largest row, which holds a patch.
const MAX_LINE_BYTES: u64 = 512 << 20;

/// Later formats must keep these fields, so that this version can say why it refuses them.
#[derive(Serialize, Deserialize)]
pub struct Header {
    portbot_backup: u32,
    /// The version of Portbot that wrote the backup.
    pub portbot: String,
    pub schema: i64,
    pub taken_at: Millis,
}

impl Header {
    pub fn new(schema: i64, taken_at: Millis) -> Self {
        Self { portbot_backup: FORMAT, portbot: env!("CARGO_PKG_VERSION").to_owned(), schema, taken_at }
    }
}

/// A line that is not a row.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Marker {
    Table { table: String, columns: Vec<String> },
    End { rows: u64 },
}

impl Marker {
    fn of(table: &Table) -> Self {
        let columns = table.columns.iter().map(|column| column.name.clone()).collect();
        Self::Table { table: table.name.clone(), columns }
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Int(number) => number.serialize(serializer),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Blob(bytes) => bytes.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)).serialize(serializer),
        }
    }
}

fn cell(kind: Kind, value: Value) -> Option<Cell> {
    Some(match (kind, value) {
        (Kind::Int, Value::Null) => Cell::Int(None),
        (Kind::Bool, Value::Null) => Cell::Bool(None),
        (Kind::Text, Value::Null) => Cell::Text(None),
        (Kind::Blob, Value::Null) => Cell::Blob(None),
        (Kind::Int, Value::Number(number)) => Cell::Int(Some(number.as_i64()?)),
        (Kind::Bool, Value::Bool(flag)) => Cell::Bool(Some(flag)),
        (Kind::Text, Value::String(text)) => Cell::Text(Some(text)),
        (Kind::Blob, Value::String(text)) => Cell::Blob(Some(BASE64_STANDARD.decode(text).ok()?)),
        _ => return None,
    })
}

pub struct Writer<W: Write> {
    lines: BufWriter<zstd::Encoder<'static, W>>,
    rows: u64,
}

impl<W: Write> Writer<W> {
    /// Flushes the header, so that an unwritable output fails before the tables are read.
    pub fn new(output: W, header: &Header) -> Result<Self> {
        let mut frame = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(BackupError::Write)?;
        frame.include_checksum(true).map_err(BackupError::Write)?;
        let mut writer = Self { lines: BufWriter::with_capacity(1 << 17, frame), rows: 0 };
        writer.line(header)?;
        writer.lines.flush().map_err(BackupError::Write)?;
        Ok(writer)
    }

    pub fn table(&mut self, table: &Table) -> Result<()> {
        self.line(&Marker::of(table))
    }

    pub fn row(&mut self, row: &[Cell]) -> Result<()> {
        self.rows += 1;
        self.line(&row)
    }

    pub fn finish(mut self) -> Result<()> {
        self.line(&Marker::End { rows: self.rows })?;
        let frame = self.lines.into_inner().map_err(io::IntoInnerError::into_error);
        frame.and_then(|frame| frame.finish()?.flush()).map_err(BackupError::Write)
    }

    fn line(&mut self, value: &impl Serialize) -> Result<()> {
        let written = serde_json::to_writer(&mut self.lines, value).map_err(io::Error::from);
        written.and_then(|()| self.lines.write_all(b"\n")).map_err(BackupError::Write)
    }
}

/// Whether the input begins as a backup of any version does.
pub fn is_backup(input: impl Read) -> bool {
    matches!(Reader::new(input), Ok(_) | Err(BackupError::TooNew(_)))
}

type Unpacked<R> = zstd::Decoder<'static, BufReader<io::Chain<&'static [u8], R>>>;

pub struct Reader<R: Read> {
    lines: BufReader<Unpacked<R>>,
    /// The line that was read last.
    line: Vec<u8>,
    rows: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(mut input: R) -> Result<(Self, Header)> {
        let mut magic = [0; ZSTD_MAGIC.len()];
        input.read_exact(&mut magic).map_err(read_error)?;
        if magic != ZSTD_MAGIC {
            return Err(BackupError::NotABackup);
        }
        let frame = zstd::Decoder::new(ZSTD_MAGIC.as_slice().chain(input)).map_err(BackupError::Read)?;
        let mut reader = Self { lines: BufReader::with_capacity(1 << 17, frame), line: Vec::new(), rows: 0 };
        reader.advance(MAX_HEADER_BYTES)?;
        let header: Header = serde_json::from_slice(&reader.line).map_err(|_| BackupError::NotABackup)?;
        if header.portbot_backup > FORMAT {
            return Err(BackupError::TooNew(header.portbot));
        }
        Ok((reader, header))
    }

    /// Reads the next line, and returns whether it begins `table`. Call after the header or a table's last row.
    pub fn next_table_is(&mut self, table: &Table) -> Result<bool> {
        Ok(self.marker()? == Marker::of(table))
    }

    /// The row and its size in the file, or `None` after the table's last.
    pub fn next_row(&mut self, table: &Table) -> Result<Option<(Vec<Cell>, usize)>> {
        if self.lines.fill_buf().map_err(read_error)?.first() != Some(&b'[') {
            return Ok(None);
        }
        self.advance(MAX_LINE_BYTES)?;
        let values = serde_json::from_slice::<Vec<Value>>(&self.line).ok();
        let row = values.filter(|values| values.len() == table.columns.len()).and_then(|values| {
            table.columns.iter().zip(values).map(|(column, value)| cell(column.kind, value)).collect()
        });
        let row = row.ok_or_else(|| BackupError::Damaged(format!("a row of `{}` cannot be read", table.name)))?;
        self.rows += 1;
        Ok(Some((row, self.line.len())))
    }

    /// Checks the row count and the checksum.
    pub fn finish(mut self, schema: i64) -> Result<()> {
        match self.marker()? {
            Marker::Table { .. } => Err(self.damage_or(BackupError::OtherSchema(schema))),
            Marker::End { rows } if rows != self.rows => {
                Err(BackupError::Damaged(format!("it has {} of its {rows} rows", self.rows)))
            }
            Marker::End { .. } if self.lines.fill_buf().map_err(read_error)?.is_empty() => Ok(()),
            Marker::End { .. } => Err(BackupError::Damaged("more follows its end".to_owned())),
        }
    }

    /// Reads the rest of the file to verify its checksum. Returns the damage if there is any, and otherwise `error`.
    pub fn damage_or(&mut self, error: BackupError) -> BackupError {
        io::copy(&mut self.lines, &mut io::sink()).map_or_else(read_error, |_| error)
    }

    fn marker(&mut self) -> Result<Marker> {
        self.advance(MAX_LINE_BYTES)?;
        serde_json::from_slice(&self.line).map_err(|_| BackupError::Damaged("a line cannot be read".to_owned()))
    }

    fn advance(&mut self, limit: u64) -> Result<()> {
        self.line.clear();
        let read = self.lines.by_ref().take(limit).read_until(b'\n', &mut self.line).map_err(read_error)?;
        if read == 0 { Err(BackupError::CutOff) } else { Ok(()) }
    }
}

fn read_error(error: io::Error) -> BackupError {
    match (error.kind(), error.raw_os_error()) {
        (_, Some(_)) => BackupError::Read(error),
        (ErrorKind::UnexpectedEof, _) => BackupError::CutOff,
        _ => BackupError::Damaged(error.to_string()),
    }
}
