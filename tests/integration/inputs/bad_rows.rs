//! Rows that are no edges, and input past the limits.

use serde_json::{Value, json};

use super::{build, edges, gzip, holding, refuses};

/// 3,000 lines with a header, comments and rows of two lines, and a bad weight on each of `bad`.
fn with_bad_lines(bad: &[u64]) -> String {
    let line = |line: u64| match line % 100 {
        _ if line == 1 => "src,dst,weight\r\n".into(),
        _ if bad.contains(&line) => format!("{line},b,bad{line}\r\n"),
        50 => "# a note\r\n".into(),
        60 => "a,\"two\r\n".into(),
        61 => "lines\",1\r\n".into(),
        _ => format!("{line},b,1\r\n"),
    };
    (1..=3000).map(line).collect()
}

#[test]
fn the_first_bad_row_is_reported_with_its_line_whichever_worker_finds_it() {
    for bad in [&[2, 1502, 3000][..], &[999, 1002], &[1502, 2002, 2999], &[3000]] {
        let message =
            format!("f:{0}: column 3 (weight) holds \"bad{0}\", expected a number", bad[0]);
        let words = [&*message, "help:", "--bad-rows skip"];
        let text = with_bad_lines(bad);
        refuses(&holding(&text), "f", &words);
        refuses(&holding(&text), "f --processes 2", &words);
        refuses(&holding(gzip(&text)), "f", &words);
    }
}

#[test]
fn the_first_bad_file_is_reported_even_if_a_later_one_fails_sooner() {
    let sandbox = holding(with_bad_lines(&[3000]));
    sandbox.write("g", with_bad_lines(&[2]));
    refuses(&sandbox, "f g", &["f:3000:"]);
    refuses(&sandbox, "g f", &["g:2:"]);
}

#[test]
fn skipped_rows_are_counted_and_listed_in_input_order() {
    let sandbox = holding(with_bad_lines(&[2, 1502, 3000]));
    sandbox.write("g", "src,dst,weight\n,b,1\na,b\na,b,1\n");
    let built = build(&sandbox, "f g --bad-rows skip");
    assert_eq!([built.count("rows_read"), built.count("rows_rejected")], [2942, 5]);
    assert_eq!(built.count("edges_stored") + built.count("edges_merged"), 2937);

    let listed = std::fs::read_to_string(sandbox.path("out/rejected.jsonl")).unwrap();
    let rows: Vec<Value> = listed.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    let places: Value = rows.iter().map(|row| json!([row["file"], row["line"]])).collect();
    assert_eq!(places, json!([["f", 2], ["f", 1502], ["f", 3000], ["g", 2], ["g", 3]]));
    assert_eq!(rows[3]["cause"], "column 1 (src) is empty, expected an id");
    sandbox.run("verify out");
}

#[test]
fn a_weight_that_is_not_finite_makes_a_bad_row() {
    for weight in ["NaN", "inf", "-Infinity", "1e999"] {
        let text = format!("src,dst,weight\n1,2,0\n3,4,{weight}\n");
        refuses(&holding(&text), "f", &["f:3:", weight, "a finite number"]);
        assert_eq!(edges(&text, "--bad-rows skip"), "1>2:0.0");
    }
}

#[test]
fn an_open_quote_cannot_be_skipped() {
    let sandbox = holding("1,2\n3,\"4\n5,6\n");
    refuses(&sandbox, "f --bad-rows skip", &["f:2:", "never closed", "--quote none"]);
}

#[test]
fn input_past_a_limit_is_refused_with_the_limit() {
    let id = "x".repeat(16 << 10);
    assert_eq!(edges(format!("src,dst\n1,{id}\n"), ""), format!("1>{id}"));
    refuses(&holding(format!("src,dst\n1,{id}x\n")), "f", &["f:2:", "at most 16384 bytes"]);

    let endless = "1,2\n".repeat(100) + &"9".repeat(4 << 20);
    refuses(&holding(&endless), "f", &["f:101:", "limit of 1 MiB"]);
    refuses(&holding(gzip(&endless)), "f", &["f:101:", "limit of 1 MiB"]);

    refuses(&holding("1,".repeat(20_000) + "1"), "f", &["20001 columns", "limit of 16384"]);
    holding("1,2\n").attempt("build f -o out --parts 65537").failed(2, &["65536"]);
}
