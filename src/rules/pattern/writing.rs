//! Writes a pattern in the syntax that the engines share.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Dot, Hir, HirKind, Look, Repetition};

use super::Pattern;

/// What engines do not share.
#[derive(Clone, Copy)]
pub struct Flavour {
    /// Any character, a newline included.
    pub any: &'static str,
    pub start: &'static str,
    /// The end of the value, and not a newline before it.
    pub end: &'static str,
    /// The greatest count of a repetition.
    pub most: u32,
    /// There is no `(?:`, and a backslash in brackets may stand for itself.
    pub is_posix: bool,
    /// Each turn of a loop costs more than the test of a character, so loops get fewer turns.
    pub unrolls: bool,
}

/// The most bytes that a class is written out to.
const MAX_UNROLLED: usize = 400;

impl Flavour {
    /// Also ICU's, PCRE's and Rust's.
    pub const JAVA: Self =
        Self { any: "(?s:.)", start: "^", end: r"\z", most: u32::MAX, is_posix: false, unrolls: false };
    /// After `(?s)`. It has a quick loop for a bare dot, and for nothing else.
    pub const JONI: Self = Self { any: ".", unrolls: true, ..Self::JAVA };
    /// With a flag that lets a dot match a newline.
    pub const POSIX: Self = Self { any: ".", start: "^", end: "$", most: 255, is_posix: true, unrolls: false };
}

impl Pattern {
    pub fn written(&self, flavour: Flavour) -> String {
        Writer { flavour, banned: None }.write(&self.tree)
    }

    /// With no anchors, a pattern for the whole of a value in which this one is found and `separator` is not.
    pub fn as_line(&self, flavour: Flavour, separator: char) -> Option<String> {
        let line = reach(&reach(&self.tree, Look::Start), Look::End);
        line.properties()
            .look_set()
            .is_empty()
            .then(|| format!("(?:{})", Writer { flavour, banned: Some(separator) }.write(&line)))
    }
}

/// Makes the pattern match up to one end of the value, by using up its anchor or by adding `.*`.
fn reach(tree: &Hir, end: Look) -> Hir {
    match tree.kind() {
        HirKind::Look(anchor) if *anchor == end => Hir::empty(),
        HirKind::Capture(group) => reach(&group.sub, end),
        HirKind::Alternation(branches) if tree.properties().look_set().contains(end) => {
            Hir::alternation(branches.iter().map(|branch| reach(branch, end)).collect())
        }
        HirKind::Concat(parts) => {
            let (mut parts, outer) = (parts.clone(), if end == Look::Start { 0 } else { parts.len() - 1 });
            parts[outer] = reach(&parts[outer], end);
            Hir::concat(parts)
        }
        _ => {
            let rest =
                Hir::repetition(Repetition { min: 0, max: None, greedy: true, sub: Hir::dot(Dot::AnyChar).into() });
            Hir::concat(if end == Look::Start { vec![rest, tree.clone()] } else { vec![tree.clone(), rest] })
        }
    }
}

struct Writer {
    flavour: Flavour,
    /// A character that nothing may match.
    banned: Option<char>,
}

fn only(character: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(character, character)])
}

impl Writer {
    /// Laziness and captures make no difference to whether a pattern is found.
    fn write(&self, tree: &Hir) -> String {
        let each = |trees: &[Hir]| trees.iter().map(|tree| self.write(tree)).collect::<Vec<_>>();
        match tree.kind() {
            HirKind::Empty => String::new(),
            HirKind::Literal(text) => {
                String::from_utf8_lossy(&text.0).chars().map(|character| self.class(only(character))).collect()
            }
            HirKind::Class(Class::Unicode(class)) => self.class(class.clone()),
            HirKind::Class(Class::Bytes(class)) => {
                self.class(class.to_unicode_class().unwrap_or_else(ClassUnicode::empty))
            }
            HirKind::Look(Look::Start) => self.flavour.start.into(),
            HirKind::Look(_) => self.flavour.end.into(),
            HirKind::Capture(group) => self.write(&group.sub),
            HirKind::Concat(parts) => each(parts).concat(),
            HirKind::Alternation(branches) => self.group(&each(branches).join("|")),
            HirKind::Repetition(whole) if whole.max.unwrap_or(whole.min) > self.flavour.most => {
                let (most, min) = (self.flavour.most, whole.min.min(self.flavour.most));
                let first = Repetition { min, max: Some(most), ..whole.clone() };
                let rest = Repetition { min: whole.min - min, max: whole.max.map(|max| max - most), ..whole.clone() };
                each(&[first, rest].map(Hir::repetition)).concat()
            }
            HirKind::Repetition(Repetition { min, max, sub, .. }) => {
                // Unrolled, a loop inside a loop could take exponential time.
                let once = Self { flavour: Flavour { unrolls: false, ..self.flavour }, ..*self }.write(sub);
                match sub.kind() {
                    HirKind::Class(_) => self.unrolled(&once, *min, *max).unwrap_or_else(|| once + &times(*min, *max)),
                    _ => self.group(&once) + &times(*min, *max),
                }
            }
        }
    }

    fn unrolled(&self, class: &str, min: u32, max: Option<u32>) -> Option<String> {
        if !self.flavour.unrolls || class == self.flavour.any || class.len() * (min as usize + 3) > MAX_UNROLLED {
            return None;
        }
        let rest = match max.map(|max| max - min) {
            None => format!("(?:{class}{class})*{class}?"),
            Some(0) => String::new(),
            more => format!("{class}{}", times(0, more)),
        };
        Some(class.repeat(min as usize) + &rest)
    }

    fn group(&self, inner: &str) -> String {
        format!("({}{inner})", if self.flavour.is_posix { "" } else { "?:" })
    }

    /// SQL cannot hold a NUL, so a class neither names nor excludes it.
    fn class(&self, mut class: ClassUnicode) -> String {
        self.banned.into_iter().for_each(|banned| class.difference(&only(banned)));
        let is_negated = class.ranges().last().is_some_and(|last| last.end() == char::MAX);
        if is_negated {
            class.negate();
        }
        class.difference(&only('\0'));
        let range = |range: &ClassUnicodeRange| match (range.start(), range.end()) {
            (start, end) if start == end => escaped(start),
            (start, end) => format!("{}-{}", escaped(start), escaped(end)),
        };
        match (is_negated, class.ranges()) {
            (true, []) => self.flavour.any.into(),
            (false, []) => self.group("a^"),
            (false, [only]) if self.flavour.is_posix && only.start() == only.end() => match only.start() {
                special if r"\.+*?()|[]{}^$".contains(special) => format!("\\{special}"),
                plain => plain.into(),
            },
            _ if self.flavour.is_posix => format!("[{}{}]", if is_negated { "^" } else { "" }, posix_members(class)),
            (false, [only]) if only.start() == only.end() => range(only),
            (_, ranges) => {
                format!("[{}{}]", if is_negated { "^" } else { "" }, ranges.iter().map(range).collect::<String>())
            }
        }
    }
}

fn times(min: u32, max: Option<u32>) -> String {
    match (min, max) {
        (0, None) => "*".into(),
        (1, None) => "+".into(),
        (min, Some(max)) if min == max => format!("{{{min}}}"),
        (min, max) => format!("{{{min},{}}}", max.map(|max| max.to_string()).unwrap_or_default()),
    }
}

fn escaped(character: char) -> String {
    match character {
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        '\t' => "\\t".into(),
        // After a bracket, a colon could start the name of a class.
        _ if regex_syntax::is_meta_character(character) || character == ':' => format!("\\{character}"),
        _ => character.into(),
    }
}

/// Each special character stands where it is ordinary. A doubled backslash is one, whether or not it escapes.
fn posix_members(mut class: ClassUnicode) -> String {
    let [close, open, backslash, caret, dash] = ["]", "[", r"\\", "^", "-"].map(|written| {
        let (before, character) = (class.clone(), written.chars().next().unwrap_or_default());
        class.difference(&only(character));
        if class == before { "" } else { written }
    });
    let range = |range: &ClassUnicodeRange| match (range.start(), range.end()) {
        (start, end) if start == end => start.to_string(),
        (start, end) => format!("{start}-{end}"),
    };
    match format!("{close}{}{backslash}{open}", class.ranges().iter().map(range).collect::<String>()) {
        none if none.is_empty() => format!("{dash}{caret}"),
        members => format!("{members}{caret}{dash}"),
    }
}
