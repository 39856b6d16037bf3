//! A recursive-descent parser.

use super::{Comparison, Logic, Mistake, Operator, Word};

/// Bounds the recursion of everything that walks a tree.
const DEEPEST: usize = 64;
/// In bytes. Each test is bound to every call of every ABI.
const LONGEST: usize = 16 << 10;

/// Each comes before those that it begins with.
const OPERATORS: [(&str, Operator); 8] = [
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("&", Operator::AnyBit),
    ("~", Operator::Matches),
];

type Parsed<T = Logic<Comparison>> = Result<T, Mistake>;

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

pub fn expression(text: &str) -> Parsed {
    if text.len() > LONGEST {
        let start: String = text.chars().take(40).chain("...".chars()).collect();
        let message = format!(
            "an expression can have {LONGEST} bytes, and this has {}; test ranges or globs in place of lists",
            text.len()
        );
        return Err(Mistake::new(message, &start, 0..start.len()));
    }
    let mut parser = Parser { text, at: 0, depth: 0 };
    let logic = parser.any()?;
    match parser.rest().chars().next() {
        None => Ok(logic),
        Some(')') => Err(parser.mistake("this bracket closes none")),
        Some(_) => Err(parser.mistake("expected && or || here; a text with spaces needs quotes")),
    }
}

fn joined<T>(mut parts: Vec<Logic<T>>, join: fn(Vec<Logic<T>>) -> Logic<T>) -> Logic<T> {
    if parts.len() == 1 { parts.remove(0) } else { join(parts) }
}

impl<'a> Parser<'a> {
    /// What is left, after any white space.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_there = self.rest().starts_with(token);
        self.at += if is_there { token.len() } else { 0 };
        is_there
    }

    /// Points at the next word.
    fn mistake(&mut self, message: &str) -> Mistake {
        let length = self.rest().split_whitespace().next().map_or(0, str::len);
        Mistake::new(message, self.text, self.at..self.at + length)
    }

    fn any(&mut self) -> Parsed {
        let mut parts = vec![self.all()?];
        while self.eat("||") {
            parts.push(self.all()?);
        }
        Ok(joined(parts, Logic::Any))
    }

    fn all(&mut self) -> Parsed {
        let mut parts = vec![self.operand()?];
        while self.eat("&&") {
            parts.push(self.operand()?);
        }
        Ok(joined(parts, Logic::All))
    }

    fn operand(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(self.mistake(&format!("this is nested too deeply; the most is {DEEPEST}")));
        }
        let logic = if self.eat("!") {
            self.operand()?.negated_if(true)
        } else if self.eat("(") {
            self.bracketed(Self::any)?
        } else {
            Logic::Test(self.comparison()?)
        };
        self.depth -= 1;
        Ok(logic)
    }

    /// What follows an opening bracket, and the closing one.
    fn bracketed<T>(&mut self, inside: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let opening = self.at - 1..self.at;
        let found = inside(self)?;
        match self.rest() {
            "" => Err(Mistake::new("this bracket is not closed", self.text, opening)),
            _ if self.eat(")") => Ok(found),
            _ => Err(self.mistake("expected &&, || or a closing bracket here")),
        }
    }

    fn take(&mut self, length: usize) -> Word {
        let place = self.at..self.at + length;
        self.at = place.end;
        Word { text: self.text[place.clone()].into(), is_quoted: false, place }
    }

    fn comparison(&mut self) -> Parsed<Comparison> {
        let rest = self.rest();
        let ends = |it: char| !it.is_ascii_alphanumeric() && !"_.".contains(it);
        let length = rest.find(ends).unwrap_or(rest.len());
        if length == 0 || rest.starts_with(|first: char| first.is_ascii_digit()) {
            return Err(self.mistake("expected a field's name here, as in `fd == 2`"));
        }
        let field = self.take(length);
        let rest = self.rest();
        let found = OPERATORS.iter().find(|(token, _)| rest.starts_with(token));
        let Some(&(token, operator)) = found.filter(|_| !rest.starts_with("&&")) else {
            return Err(self.mistake("expected one of == != < <= > >= & ~ here"));
        };
        self.at += token.len();
        let value = if self.eat("(") { self.bracketed(Self::value)? } else { self.value()? };
        Ok(Comparison { field, operator, value })
    }

    fn value(&mut self) -> Parsed<Word> {
        let rest = self.rest();
        if let Some(quote @ ('"' | '\'')) = rest.chars().next() {
            return self.quoted(quote);
        }
        let start = self.at;
        loop {
            let rest = self.rest();
            let ends = |it: char| it.is_whitespace() || "()&|<>=~\"'".contains(it);
            let length = rest.find(ends).unwrap_or(rest.len());
            if length == 0 {
                return Err(self.mistake("expected a number, a name or a quoted text here"));
            }
            let end = self.at + length;
            self.at = end;
            if self.rest().starts_with("||") || !self.eat("|") {
                self.at = start;
                return Ok(self.take(end - start));
            }
        }
    }

    /// A backslash is special only before the quote, `n`, `t` or another backslash.
    fn quoted(&mut self, quote: char) -> Parsed<Word> {
        let (start, mut text) = (self.at, String::new());
        let mut characters = self.text[start..].char_indices().skip(1).peekable();
        while let Some((offset, character)) = characters.next() {
            if character == quote {
                self.at = start + offset + 1;
                return Ok(Word { text, is_quoted: true, place: start..self.at });
            }
            let is_escaped = |&(_, next): &(usize, char)| {
                character == '\\' && (next == quote || "nt\\".contains(next))
            };
            text.push(match characters.next_if(is_escaped) {
                Some((_, 'n')) => '\n',
                Some((_, 't')) => '\t',
                Some((_, escaped)) => escaped,
                None => character,
            });
        }
        Err(Mistake::new("this quote is not closed", self.text, start..start + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(logic: &Logic<Comparison>) -> String {
        let list = |parts: &[_]| parts.iter().map(shown).collect::<Vec<_>>().join(", ");
        match logic {
            Logic::Test(it) => format!("{} {:?} {}", it.field.text, it.operator, it.value.text),
            Logic::Not(inner) => format!("not({})", shown(inner)),
            Logic::All(parts) => format!("all({})", list(parts)),
            Logic::Any(parts) => format!("any({})", list(parts)),
        }
    }

    #[test]
    fn and_binds_more_tightly_than_or() {
        for (text, tree) in [
            ("a==1||b<2&&c>=-3", "any(a Equal 1, all(b Less 2, c AtLeast -3))"),
            (
                "!(a != 1 || b & 4) && c ~ x*",
                "all(not(any(a NotEqual 1, b AnyBit 4)), c Matches x*)",
            ),
            (r#"a == "x \"y\" ||" || b == 'é'"#, r#"any(a Equal x "y" ||, b Equal é)"#),
            ("f & (A | B) && g == C|D", "all(f AnyBit A | B, g Equal C|D)"),
        ] {
            assert_eq!(shown(&expression(text).unwrap()), tree);
        }
    }

    #[test]
    fn mistakes_point_at_their_place() {
        for (text, carets) in [
            ("", "^"),
            ("fd = 2", "   ^"),
            ("fd == ", "      ^"),
            ("fd == 1 and x", "        ^^^"),
            ("(fd == 1", "^"),
            ("fd == 1)", "       ^"),
            ("a == \"é", "     ^"),
            ("a && b == 1", "  ^^"),
            ("2 == fd", "^"),
        ] {
            let message = expression(text).unwrap_err().to_string();
            assert!(message.ends_with(&format!("\n    {carets}")), "{message}");
        }
        assert!(expression(&"(!".repeat(8000)).is_err());
    }

    #[test]
    fn no_cut_of_an_expression_panics() {
        let text = r#"!(é == "ü\\" || flags & (A | 0x2)) && b ~ 'x"#;
        for (start, _) in text.char_indices() {
            for (length, _) in text[start..].char_indices() {
                let _ = expression(&text[start..start + length]).map_err(|it| it.to_string());
            }
        }
    }

    #[test]
    fn values_are_numbers_as_in_c() {
        let Logic::Test(test) = expression("a == 0x1f | 010|-5| 0 |09|x").unwrap() else {
            panic!()
        };
        let terms = test.value.terms();
        let numbers: Vec<_> = terms.iter().map(Word::number).collect();
        assert_eq!(numbers, [Some(31), Some(8), Some(-5), Some(0), None, None]);
        assert_eq!(terms[1].place, 12..15);
    }
}
