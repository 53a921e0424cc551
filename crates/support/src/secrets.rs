//! Finding keys, phrases, tokens and passwords in text, so that no message repeats them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

pub const HIDDEN: &str = "***";
/// Messages that explain a URL's form write this.
const PLACEHOLDER: &str = "USER:PASSWORD";
const SHORTEST_KEY: usize = 6;
const SHORTEST_RANDOM_WORD: usize = 20;
const AWS_SECRET_KEY_LENGTH: usize = 40;

/// Nothing but a secret has these shapes. In each pattern, the first group is the secret.
static CERTAIN: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r#"://([^[:space:]"`\\]+)@"#,
        r#"://[^[:space:]"`\\?]*\?([^[:space:]"'`\\;)]+)"#,
        r#"(?i-u:key|token|secret|password)=([^[:space:]"'`\\&;)]+)"#,
        r"((?:[0-9]{1,3}[[:space:]]*,[[:space:]]*){15,}[0-9]{1,3})",
        r"(?-u:\b)((?:ionet_key_|rk_(?:live|test)_|sk_(?:live|test)_|whsec_|hf_|gh[pousr]_|github_pat_|glpat-|dckr_pat_|nvapi-|sk-|xox[abp]-|AKIA|ASIA)[A-Za-z0-9_-]{16,})",
    ]
    .map(compile)
});

/// These are secrets where a person typed them, and may be prose or public elsewhere.
static LIKELY: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"(?s)(-----BEGIN.+)",
        r"(?-u:\b)((?:[A-Za-z]{3,8}[[:space:]]+){11,}[A-Za-z]{3,8})(?-u:\b)",
        r"([[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})",
        r":([^[:space:]:/@]+)@",
        r#"(?:http|ws)s?://[^[:space:]/]+/([^[:space:]"`?]+)"#,
    ]
    .map(compile)
});

static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| compile("[A-Za-z0-9+/=_-]{20,}"));
/// Messages repeat what was typed between backticks.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| compile("`[^`\"]*`"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns above are valid")
}

/// For our own messages, whose hashes and signatures must stay readable.
pub fn hide(message: &str) -> String {
    let mut found = matches(&*CERTAIN, message);
    for quoted in QUOTED.find_iter(message) {
        let shift = |span: Range<usize>| span.start + quoted.start()..span.end + quoted.start();
        found.extend(in_typed(quoted.as_str()).into_iter().map(shift));
    }
    cover(message, found)
}

/// For text of which any part may have been typed.
pub fn hide_typed(text: &str) -> String {
    cover(text, in_typed(text))
}

/// The secrets in a typed value, and those parts of them that a server might quote alone.
pub fn within(typed: &str) -> Vec<&str> {
    let secrets = in_typed(typed).into_iter().map(|span| &typed[span]);
    let parts = secrets.flat_map(|secret| secret.split(['/', '&', '=', ':']).chain([secret]));
    // Hiding a plain word wherever it appears would garble messages, and give the word away.
    let is_word =
        |part: &str| part.len() < 2 * SHORTEST_KEY && part.bytes().all(|byte| byte.is_ascii_lowercase());
    parts.filter(|part| part.len() >= SHORTEST_KEY && !is_word(part) && !is_address(part)).collect()
}

fn in_typed(text: &str) -> Vec<Range<usize>> {
    let random =
        LONG_WORD.find_iter(text).filter(|word| looks_random(word.as_str())).map(|word| word.range());
    matches(CERTAIN.iter().chain(&*LIKELY), text).into_iter().chain(random).collect()
}

fn matches<'a>(patterns: impl IntoIterator<Item = &'a Regex>, text: &str) -> Vec<Range<usize>> {
    let groups =
        patterns.into_iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(|all| all.get(1));
    groups.filter(|secret| secret.as_str() != PLACEHOLDER).map(|secret| secret.range()).collect()
}

fn looks_random(word: &str) -> bool {
    let has = |part: &str, kind: fn(&u8) -> bool| part.as_bytes().iter().any(kind);
    // An address is public, unless it is the tail of one of our API keys.
    let is_random = |part: &str| {
        part.len() >= SHORTEST_RANDOM_WORD
            && has(part, u8::is_ascii_digit)
            && has(part, u8::is_ascii_alphabetic)
            && (!is_address(part) || word.contains(&format!("ionet_{part}")))
    };
    // Its slashes make it look like a path of short words.
    let is_aws_key = word.len() == AWS_SECRET_KEY_LENGTH
        && !word.contains(['-', '_'])
        && [u8::is_ascii_uppercase, u8::is_ascii_lowercase].into_iter().all(|kind| has(word, kind));
    is_aws_key || word.split(|character: char| !character.is_ascii_alphanumeric()).any(is_random)
}

fn is_address(word: &str) -> bool {
    bs58::decode(word).onto(&mut [0; 32]).is_ok_and(|bytes| bytes == 32)
}

fn cover(text: &str, mut spans: Vec<Range<usize>>) -> String {
    spans.sort_by_key(|span| span.start);
    let (mut covered, mut done) = (String::new(), 0);
    for span in spans {
        if span.start >= done {
            covered.extend([&text[done..span.start], HIDDEN]);
        }
        done = done.max(span.end);
    }
    covered + &text[done..]
}
