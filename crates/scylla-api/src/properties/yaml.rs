//! The reader and the writer stand on different libraries, so each checks the other.

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use super::{agree, pick, texts};
use crate::manifest::Manifests;
use crate::yaml::{read_map, tree, write};

fn read_as_kubectl(text: &str) -> Option<Value> {
    tree::read_documents(text, tree::as_kubectl).ok()?.first().map(tree::Node::to_value)
}

/// With no word such as `no`, which the two versions of YAML read differently.
fn any_text(random: &mut Rng) -> String {
    let pieces = [
        "a", "a", " ", "\n", "\t", ": ", "- ", " #", "'", "\"", "\\", "{", "[", "&", "*", "|", "é", "💥", "~",
    ];
    (0..random.usize(..5)).map(|_| pick(random, &pieces)).collect()
}

fn any_value(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 6 } else { 9 }) {
        0 => json!(pick(random, &[None, Some(true), Some(false)])),
        1 => json!(random.i64(..) >> random.u8(..64)),
        2 => json!(f64::from(random.i16(..)) + 0.25),
        3 => json!(pick(random, &["1", "1.5", "true", "null", "0x1F", "0-5", "2026.1.3"])),
        4 | 5 => any_text(random).into(),
        6 => (0..random.usize(..4)).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (any_text(random), any_value(random, depth - 1))).collect(),
    }
}

#[test]
fn what_is_written_as_yaml_or_json_reads_back_the_same() {
    let mut random = Rng::with_seed(1);
    for _ in 0..1500 {
        let value = json!({"key": any_value(&mut random, 3)});
        for text in [write(&value).unwrap(), value.to_string(), format!("{value:#}")] {
            assert_eq!(read_map(&text).map(Value::from).as_ref(), Ok(&value), "{text}");
            assert_eq!(read_as_kubectl(&text).as_ref(), Some(&value), "{text}");
        }
    }
}

#[test]
fn a_word_is_a_number_only_if_go_would_take_it_for_one() {
    let whole = Regex::new("^([+-]?)(?:0[xX]([0-9a-fA-F]+)|0[bB]([01]+)|0[oO]?([0-7]+))$").unwrap();
    let decimal = Regex::new(r"^[+-]?(\.[0-9]+|[0-9]+\.?[0-9]*)([eE][+-]?[0-9]+)?$").unwrap();
    let oracle = |text: &str| {
        let Some(parts) = whole.captures(text) else {
            return text.parse::<f64>().ok().filter(|number| decimal.is_match(text) && number.is_finite());
        };
        let (digits, radix) = (2..).zip([16, 2, 8]).find_map(|(at, radix)| Some((parts.get(at)?, radix)))?;
        Some(i64::from_str_radix(&format!("{}{}", &parts[1], digits.as_str()), radix).ok()? as f64)
    };
    let pieces = ["0", "0", "1", "8", "-", "+", ".", "e", "x", "X", "B", "o", "O", "inf"];
    agree(&pieces, |text| read_as_kubectl(&format!("key: {text}"))?["key"].as_f64(), oracle, f64::eq);
}

#[test]
fn no_text_causes_a_panic_or_a_mistake_outside_the_file() {
    let pieces = [
        "kind: ",
        "a: ",
        "\n",
        "\n  ",
        "- ",
        "? ",
        "&x ",
        "*x",
        "<<: ",
        "[",
        "]",
        "{",
        "}",
        ",",
        "!!str ",
        "!x ",
        "|\n",
        ">-",
        "'",
        "\"",
        "\\",
        "---\n",
        "...\n",
        "%YAML 1.1\n",
        "\t",
        "\r",
        "\0",
        "\u{feff}",
        "é",
        "1",
    ];
    let (mut read, mut refused) = (0, 0);
    for text in texts(&pieces, 20_000) {
        _ = (read_map(&text), Manifests::default().read("file", text.as_bytes()));
        match tree::read_documents(&text, tree::as_kubectl) {
            Ok(_) => read += 1,
            Err(error) => {
                refused += 1;
                let lines = 1..=text.split(['\n', '\r']).count() + 1;
                assert!(error.line().is_some_and(|line| lines.contains(&line)), "{text:?}: {error:?}");
            }
        }
    }
    assert!(read > 2000 && refused > 2000, "{read} were read and {refused} refused");
}

/// The last release read configs with that library, and a different reading would restart members.
#[test]
fn a_config_means_what_serde_yaml_takes_it_for() {
    let words =
        ["0", "1", "8", "-", "+", ".", "e", "x", "o", "_", "~", "true", "no", "null", "inf", "nan", " ", ":"];
    let mut files: Vec<_> = texts(&words, 5000).map(|word| format!("key: {word}")).collect();
    files.extend(
        [
            "a: [1,\n2]",
            "a:\n  b: [\n  1,\n]",
            "a: {b: 1,\nc: 2\n}",
            "a: \"one\ntwo\"",
            "a:\n  b: 'one\n  two'",
            "a:\t1\nb: 2\t# c",
            "a: 'b'#c",
            "a:\n- 1\n-   b: 2\n    c: 3\n...\n",
            "%YAML 1.1\n---\n1: a\ntrue: b",
            "a: &a {b: 1, c: 2}\nd: {c: 3, <<: *a}",
            "a: !!str 1\nb: >-\n  c\n  d\ne: |+\n  f\n\n",
        ]
        .map(str::to_owned),
    );
    let differs = |file: &&String| {
        let Ok(mut before) = serde_yaml::from_str::<serde_yaml::Value>(file) else { return false };
        before.apply_merge().unwrap();
        read_map(file).map(Value::from).ok() != serde_json::to_value(before).ok()
    };
    assert_eq!(Vec::from_iter(files.iter().filter(differs).map(|file| (file, read_map(file)))), []);
}

#[test]
fn a_config_past_the_limits_is_refused() {
    let wide = format!("a: &a [{}]\nb: [{}]", "x,".repeat(10_000), "*a,".repeat(10_000));
    for (file, words) in [
        (format!("a: {}", "[".repeat(120_000)), "nested more than 64 deep"),
        (format!("a: {}", "[']',".repeat(120_000)), "nested more than 64 deep"),
        (wide, "more than 8 MiB"),
        ("a: 1\n---\nb: 2".to_owned(), "second document"),
    ] {
        let said = read_map(&file).unwrap_err().to_string();
        assert!(said.contains(words), "{said}");
    }
    assert_eq!(read_map("a: 1\na: 2\n---\n").map(Value::from), Ok(json!({"a": 2})));
}
