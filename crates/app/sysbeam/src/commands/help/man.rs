//! Man pages, each as its path and its text.

use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::{about, summary};
use crate::commands::{SUBCOMMANDS, Subcommand};

const SOURCE: &str = concat!("sysbeam ", env!("CARGO_PKG_VERSION"));

fn page_name(subcommand: &Subcommand) -> String {
    format!("sysbeam-{}", subcommand.words.join("-"))
}

/// A paragraph of `help` that begins with `Heading:` becomes a section, and keeps its columns.
fn opening(name: &str, usage: &str, help: &str) -> Vec<u8> {
    let mut page = Roff::default();
    page.control("TH", [&name.to_uppercase(), "1", "\"\"", SOURCE]);
    page.control("SH", ["NAME"]).text([roman(format!("{name} - {}", summary(help)))]);
    page.control("SH", ["SYNOPSIS"]).text([bold(usage)]);
    for paragraph in help.split("\n\n").skip(1) {
        let Some((heading, rows)) = paragraph.split_once(":\n") else {
            page.control("PP", []).text([roman(paragraph)]);
            continue;
        };
        page.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
        for row in rows.lines() {
            page.text([roman(row.strip_prefix("  ").unwrap_or(row))]);
        }
        page.control("fi", []);
    }
    page.render().into_bytes()
}

fn finish(name: &str, mut page: Vec<u8>) -> (String, Vec<u8>) {
    let names = ["sysbeam".to_owned()].into_iter().chain(SUBCOMMANDS.iter().map(page_name));
    let others: Vec<_> = names.filter(|other| other != name).map(|other| other + "(1)").collect();
    let mut end = Roff::default();
    end.control("SH", ["SEE ALSO"]).control("nh", []).control("ad", ["l"]);
    page.extend(end.text([roman(others.join(", "))]).to_roff().bytes());
    (format!("man/man1/{name}.1"), page)
}

pub fn overview(help: &str) -> (String, Vec<u8>) {
    finish("sysbeam", opening("sysbeam", "sysbeam [SUBCOMMAND] [OPTIONS] [COMMAND]...", help))
}

pub fn page(subcommand: &Subcommand) -> (String, Vec<u8>) {
    let (name, mut command) = (page_name(subcommand), (subcommand.command_line)());
    let usage = command.render_usage().to_string();
    let mut page = opening(&name, usage.trim_start_matches("Usage: "), &about(&command));
    Man::new(command).render_options_section(&mut page).expect("a vector takes any write");
    finish(&name, page)
}
