//! What a terminal's bytes mean.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Press {
    Character(char),
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Enter,
    Escape,
    Backspace,
}

/// The keys in one read. Sequences of other keys are dropped whole.
pub fn parse(bytes: &[u8]) -> Vec<Press> {
    let text = String::from_utf8_lossy(bytes);
    let (mut rest, mut presses) = (text.chars().peekable(), Vec::new());
    while let Some(first) = rest.next() {
        presses.push(match first {
            '\x1b' if rest.next_if(|it| matches!(it, '[' | 'O')).is_some() => {
                let number: String = std::iter::from_fn(|| rest.next_if(|it| *it < '@')).collect();
                match (number.as_str(), rest.next()) {
                    (_, Some('A')) => Press::Up,
                    (_, Some('B')) => Press::Down,
                    (_, Some('C')) => Press::Right,
                    (_, Some('D')) => Press::Left,
                    ("5", Some('~')) => Press::PageUp,
                    ("6", Some('~')) => Press::PageDown,
                    _ => continue,
                }
            }
            '\x1b' => Press::Escape,
            '\r' | '\n' => Press::Enter,
            '\x7f' | '\x08' => Press::Backspace,
            other => Press::Character(other),
        });
    }
    presses
}
