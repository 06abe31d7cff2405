use super::{Condition, Holding, Operand};
use crate::formats::cell::Cell;

/// What a condition makes of a row of a text file with the one column `user`.
fn holds(condition: &str, field: &str) -> Result<bool, String> {
    let holding = Holding::Fields { has_words: false, has_decimal_comma: false, time_format: None };
    let operand = Operand { index: 0, holding, constant: None };
    let filter = condition.parse::<Condition>()?.bind(|_, _| Ok(Some(operand.clone()))).unwrap();
    filter.holds(|_| Cell::Untyped(field.as_bytes())).map_err(|problem| problem.to_string())
}

#[test]
fn a_field_is_read_as_what_it_is_compared_with() {
    for (condition, field, expected) in [
        ("user > 9", "10", true),
        ("user > '9'", "10", true),
        ("user = '7'", "07", false),
        ("user = 7", "07", true),
        ("user = 9007199254740993", "9007199254740992", false),
        ("user = 'NA'", "NA", true),
        ("NOT user > 0", "NA", false),
        ("user < '2026-03-05'", "2026-03-04T23:00:00-05:00", false),
        ("user IN (1, 'x')", "x", true),
        ("user = 'x' OR user > 5", "x", true),
        ("user NOT IN (1, NULL)", "2", false),
    ] {
        assert_eq!(holds(condition, field), Ok(expected), "{condition} of {field}");
    }
    assert!(holds("user > 5", "x").unwrap_err().contains("expected a number"));
    assert!(holds("user < '2026-03-05'", "03/04/2026").unwrap_err().contains("expected a time"));
}

#[test]
fn words_that_sql_keeps_may_name_columns() {
    let condition =
        "from = 1 AND date < DATE '2026-03-05' AND order IN (2) AND \"a b\" = current.user";
    let condition = condition.parse::<Condition>().unwrap();
    assert_eq!(
        Vec::from_iter(condition.columns()),
        ["from", "date", "order", "a b", "current.user"]
    );
}

#[test]
fn what_a_filter_cannot_do_is_named() {
    for (condition, words) in [
        ("", "not SQL"),
        ("a = 'b", "not SQL"),
        ("a = 1 b", "not SQL"),
        ("a = 1; DROP TABLE t", "not SQL"),
        ("a = NULL", "IS NULL"),
        ("a + 1 > 2", "`+`"),
        ("a LIKE 'b%'", "LIKE"),
        ("lower(a) = 'b'", "lower(a)"),
        ("day < 2026-03-07", "single quotes"),
        ("a IN (b)", "b is a column"),
        (&format!("{}a{}", "(".repeat(900), ")".repeat(900)), "nests"),
        (&vec!["a"; 100_000].join(" OR "), "over 2000"),
    ] {
        let problem = condition.parse::<Condition>().unwrap_err();
        assert!(problem.contains(words), "{problem}");
    }
}

#[test]
fn the_longest_chains_and_long_lists_are_no_danger() {
    assert!(vec!["a"; 999].join("+").parse::<Condition>().is_err());
    assert!(format!("a{}", " IS NULL".repeat(999)).parse::<Condition>().is_err());
    assert_eq!(holds(&format!("user{}", " IS TRUE".repeat(999)), "1"), Ok(true));
    assert_eq!(holds(&vec!["user = 1"; 600].join(" AND "), "1"), Ok(true));
    let list = Vec::from_iter((0..50_000).map(|it| (2 * it).to_string())).join(",");
    assert_eq!(
        ["776", "777"].map(|id| holds(&format!("user IN ({list})"), id)),
        [Ok(true), Ok(false)]
    );
}
