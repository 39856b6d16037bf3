//! A live source that is shown while it is recorded.

use sysbeam_decode::{Detail, KeepAll, Pairer};
use sysbeam_output::{Buffer, PerfOptions, PerfSink, Timestamps};
use sysbeam_stream::{Completion, Source};
use sysbeam_text::Error;

use crate::cli::output::ColorChoice;
use crate::destination::Destination;

pub struct Shown {
    source: Box<dyn Source>,
    /// `None` once the screen has failed; the recording goes on.
    pairer: Option<Pairer>,
}

impl Shown {
    pub fn new(source: Box<dyn Source>, screen: Destination, string_limit: u64) -> Shown {
        let options = PerfOptions {
            detail: Detail::with_limit(string_limit),
            timestamps: Timestamps::Relative,
            color: ColorChoice::Auto.applies_to(&screen),
            uses_print_format: false,
        };
        let sink = PerfSink::new(Buffer::new(Box::new(screen), crate::messages::print), options);
        Shown { source, pairer: Some(Pairer::new(Box::new(sink), Box::new(KeepAll))) }
    }
}

impl Source for Shown {
    fn next_batch(&mut self) -> Result<Option<&[u8]>, Error> {
        let batch = self.source.next_batch()?;
        self.pairer.take_if(|pairer| {
            pairer.feed(batch.unwrap_or_default()).is_err() || pairer.flush().is_err()
        });
        Ok(batch)
    }

    fn stop(&mut self) {
        self.source.stop();
    }

    fn finish(self: Box<Self>) -> Result<Completion, Error> {
        self.source.finish()
    }
}
