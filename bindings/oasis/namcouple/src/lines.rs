//! From the text of a file to numbered lines of words.

use crate::model::Fault;

pub type Parsed<T> = Result<T, Fault>;

/// A line that has at least one word outside comments.
pub struct Line {
    pub number: usize,
    pub words: Vec<String>,
}

/// The lines of a file, without their comments.
pub fn split(text: &str) -> Vec<Line> {
    let text = text.replace('\u{feff}', "").replace("\r\n", "\n");
    let line = |(text, number): (&str, usize)| {
        let words = text.split_whitespace();
        let words = words.take_while(|word| !word.starts_with(['#', '!']));
        let words = Vec::from_iter(words.map(str::to_owned));
        (!words.is_empty()).then_some(Line { number, words })
    };
    text.split(['\n', '\r']).zip(1..).filter_map(line).collect()
}

/// A word as a message quotes it.
pub fn quoted(word: &str) -> String {
    format!("{:?}", String::from_iter(word.chars().take(80)))
}

impl Line {
    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault {
            line: self.number,
            message: message.into(),
        }
    }

    /// The word at `index`, which messages call `what`.
    pub fn word(&self, index: usize, what: &str) -> Parsed<&str> {
        let word = self.words.get(index).map(String::as_str);
        word.ok_or_else(|| self.fault(format!("{what} is missing")))
    }

    /// A whole number that fits 4 bytes, as all of OASIS's do.
    pub fn integer(&self, index: usize, what: &str) -> Parsed<i64> {
        let word = self.word(index, what)?;
        word.parse::<i32>().map(i64::from).map_err(|_| {
            let (word, most) = (quoted(word), i32::MAX);
            self.fault(format!("{what} is {word}, not a whole number up to {most}"))
        })
    }

    pub fn positive(&self, index: usize, what: &str) -> Parsed<usize> {
        match self.integer(index, what)? {
            number @ 1.. => Ok(number as usize),
            number => Err(self.fault(format!("{what} is {number}; it must be 1 or more"))),
        }
    }

    /// A finite number, whose exponent may be Fortran's `D`.
    pub fn real(&self, index: usize, what: &str) -> Parsed<f64> {
        let word = self.word(index, what)?;
        let number = word.replace(['d', 'D'], "e").parse::<f64>().ok();
        let wrong = || self.fault(format!("{what} is {}, not a number", quoted(word)));
        number.filter(|number| number.is_finite()).ok_or_else(wrong)
    }

    /// The meaning of a keyword, in either case.
    pub fn choice<T: Copy>(&self, index: usize, what: &str, known: &[(&str, T)]) -> Parsed<T> {
        let word = self.word(index, what)?;
        let found = known.iter().find(|it| it.0.eq_ignore_ascii_case(word));
        found.map(|it| it.1).ok_or_else(|| {
            let (word, known) = (quoted(word), Vec::from_iter(known.iter().map(|it| it.0)));
            let known = known.join(", ");
            self.fault(format!("{what} {word} is not supported. Known: {known}"))
        })
    }
}
