//! Turns a trace's JSON Lines into a Perfetto timeline or a Parquet table.
//!
//! Both are writers that the JSON sink writes to, so whatever JSON shows, they show alike.

mod group;
mod json;
mod perfetto;
mod protobuf;
mod store;
mod table;

use std::fs::File;
use std::io::{self, Write};

use self::json::Line;

/// A file format that is made from lines.
trait Format {
    fn line(&mut self, line: &Line) -> io::Result<()>;

    /// Writes what can be written before the end.
    fn flush(&mut self) -> io::Result<()>;

    fn finish(&mut self) -> io::Result<()>;
}

/// Takes whole lines, and writes them in another format.
struct Converter<F: Format> {
    /// None once it has finished or failed.
    format: Option<F>,
}

impl<F: Format> Converter<F> {
    fn convert(&mut self, text: &str) -> io::Result<()> {
        let Some(format) = &mut self.format else { return Ok(()) };
        let line = Line::parse(text);
        if line.kind() != "cut" {
            format.line(&line)?;
        }
        // Nobody reads these formats as they are written, so this must not be in them alone.
        let news = match line.kind() {
            "notice" => line.text("text").map(|text| text.replace(char::is_control, "?")),
            "end" => line.number("lost").filter(|&lost| lost > 0).map(|lost| {
                let most = if line.get("lost_is_exact").is_some() { "up to " } else { "" };
                format!("{most}{lost} events were lost; the output marks where")
            }),
            _ => None,
        };
        news.iter().for_each(|news| _ = writeln!(io::stderr(), "sysbeam: {news}"));
        let is_last = matches!(line.kind(), "end" | "cut");
        self.format.take_if(|_| is_last).map_or(Ok(()), |mut format| format.finish())
    }
}

impl<F: Format> Write for Converter<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        let converted = text.lines().try_for_each(|line| self.convert(line));
        self.format.take_if(|_| converted.is_err());
        converted.map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.format.as_mut().map_or(Ok(()), F::flush);
        self.format.take_if(|_| flushed.is_err());
        flushed
    }
}

impl<F: Format> Drop for Converter<F> {
    /// A trace that ends in an error has no last line, and still makes a whole file.
    fn drop(&mut self) {
        if let Some(Err(cause)) = self.format.as_mut().map(F::finish) {
            let _ = writeln!(io::stderr(), "sysbeam: cannot finish the output: {cause}");
        }
    }
}

/// An output that could not be begun. Its first write says why.
struct Failed(Option<io::Error>);

impl Write for Failed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.take().map_or(Ok(()), Err)
    }
}

/// A writer of whole JSON lines that makes a Perfetto trace in `out`.
pub fn perfetto(out: Box<dyn Write + Send>) -> Box<dyn Write> {
    Box::new(Converter { format: Some(perfetto::Timeline::new(out)) })
}

/// A writer of whole JSON lines that makes a Parquet file in `out`.
pub fn parquet(out: Box<dyn Write + Send>) -> Box<dyn Write> {
    parquet_in_file(out, None)
}

/// Like [`parquet`]. An empty regular `file` takes the place of `out`, and is a whole table at all times.
pub fn parquet_in_file(out: Box<dyn Write + Send>, file: Option<File>) -> Box<dyn Write> {
    match table::Table::new(out, file) {
        Ok(table) => Box::new(Converter { format: Some(table) }),
        Err(cause) => Box::new(Failed(Some(cause))),
    }
}
