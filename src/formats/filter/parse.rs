//! Takes from SQL's syntax what a filter can do, and refuses the rest.

use sqlparser::ast::{
    BinaryOperator, DataType, Expr, InTarget, TypedString, UnaryOperator, Value as SqlValue,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::logic::Logic;
use super::value::{Comparison, Literal, number};
use crate::error::excerpt;
use crate::formats::time;

/// A syntax tree is as deep as a chain of operators is long, and is walked by recursion.
const MAX_WORDS: usize = 2000;
const STACK_BYTES: usize = if cfg!(debug_assertions) { 256 << 20 } else { 32 << 20 };
const MAX_NESTING: usize = 32;
const GRAMMAR: &str =
    "a filter compares columns and values, with AND, OR, NOT, IN, BETWEEN and IS NULL";

/// What a condition says of one column.
#[derive(Debug)]
pub struct Claim {
    pub column: String,
    pub about: About,
}

#[derive(Debug)]
pub enum About {
    /// Whether it is null.
    Null(bool),
    Value(Comparison, Literal),
    /// Whether it is among some values.
    Among(bool, Vec<Literal>),
    Column(Comparison, String),
}

enum Term {
    Column(String),
    Value(Literal),
    Null,
}

type Parsed<T = Logic<Claim>> = Result<T, String>;

/// On a thread of its own, since the caller's stack may be small.
pub fn parse(text: &str) -> Parsed {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let parsing = thread.spawn_scoped(scope, || parse_here(text));
        let parsing = parsing.map_err(|error| format!("the filter cannot be parsed: {error}"))?;
        parsing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn parse_here(text: &str) -> Parsed {
    let not_sql = |problem: String| {
        format!("the filter is not SQL: {}", problem.replace("Line: 1, Column:", "character"))
    };
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| not_sql(error.to_string()))?;
    let is_word = |token: &Token| {
        !matches!(
            token,
            Token::Whitespace(_) | Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)
        )
    };
    if tokens.iter().filter(|it| is_word(&it.token)).count() > MAX_WORDS {
        return Err(format!(
            "the filter has over {MAX_WORDS} words and signs; list values with IN"
        ));
    }
    // Columns have names such as `user`, `from` and `date`, which SQL would keep for itself.
    let kept =
        ["and", "or", "not", "in", "between", "is", "null", "true", "false", "like", "ilike"];
    let mut is_before_text = false;
    for token in tokens
        .iter_mut()
        .rev()
        .map(|it| &mut it.token)
        .filter(|it| !matches!(it, Token::Whitespace(_)))
    {
        if let Token::Word(word) = token
            && !(is_before_text || kept.contains(&&*word.value.to_lowercase()))
        {
            word.keyword = sqlparser::keywords::Keyword::NoKeyword;
        }
        is_before_text = matches!(token, Token::SingleQuotedString(_));
    }

    let mut parser = Parser::new(&GenericDialect)
        .with_recursion_limit(MAX_NESTING)
        .with_tokens_with_locations(tokens);
    let whole = parser.parse_expr().and_then(|it| parser.expect_token(&Token::EOF).map(|_| it));
    match whole {
        Ok(whole) => condition(&whole, true),
        Err(ParserError::ParserError(problem) | ParserError::TokenizerError(problem)) => {
            Err(not_sql(
                problem
                    .replacen("Expected:", "expected", 1)
                    .replace("found:", "found")
                    .replace("EOF", "the end"),
            ))
        }
        Err(_) => Err(format!("the filter nests over {MAX_NESTING} deep")),
    }
}

/// The rows for which `expr` is true; or, unless it `holds`, false.
fn condition(expr: &Expr, holds: bool) -> Parsed {
    match expr {
        Expr::Nested(inner) => condition(inner, holds),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => condition(expr, !holds),
        Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
            let mut parts = Vec::new();
            let mut first = expr;
            while let Expr::BinaryOp { left, op: same, right } = first
                && same == op
            {
                parts.push(condition(right, holds)?);
                first = left;
            }
            parts.push(condition(first, holds)?);
            parts.reverse();
            Ok(Logic::join((*op == BinaryOperator::And) == holds, parts))
        }
        Expr::BinaryOp { left, op, right } => {
            let comparison = match op {
                BinaryOperator::Eq => Comparison::EQUAL,
                BinaryOperator::NotEq => Comparison::EQUAL.holding(false),
                BinaryOperator::Lt => Comparison::LESS,
                BinaryOperator::GtEq => Comparison::LESS.holding(false),
                BinaryOperator::Gt => Comparison::LESS.swapped(),
                BinaryOperator::LtEq => Comparison::LESS.swapped().holding(false),
                _ => return Err(unsupported(op)),
            };
            compare(left, comparison.holding(holds), right)
        }
        Expr::Between { expr, negated, low, high } => {
            let is_outside = holds == *negated;
            let below = compare(expr, Comparison::LESS.holding(is_outside), low)?;
            let above = compare(high, Comparison::LESS.holding(is_outside), expr)?;
            Ok(Logic::join(!is_outside, vec![below, above]))
        }
        Expr::In { expr, target: InTarget::List(list), negated, .. } => {
            among(expr, holds != *negated, list)
        }
        Expr::IsNull(expr) => claim(expr, About::Null(holds)),
        Expr::IsNotNull(expr) => claim(expr, About::Null(!holds)),
        Expr::IsTrue(expr) => is(expr, true, holds),
        Expr::IsNotTrue(expr) => is(expr, true, !holds),
        Expr::IsFalse(expr) => is(expr, false, holds),
        Expr::IsNotFalse(expr) => is(expr, false, !holds),
        Expr::Value(value) if let SqlValue::Boolean(truth) = value.value => {
            Ok(Logic::constant(truth == holds))
        }
        _ => claim(expr, About::Value(Comparison::EQUAL.holding(!holds), Literal::Integer(0))),
    }
}

/// `IS TRUE` and its kin, which a null never leaves unknown.
fn is(column: &Expr, truth: bool, holds: bool) -> Parsed {
    if holds {
        return condition(column, truth);
    } else if term(column).is_err() {
        return Err("the filter takes IS NOT TRUE and IS NOT FALSE only after a column".into());
    }
    Ok(Logic::join(false, vec![condition(column, !truth)?, claim(column, About::Null(true))?]))
}

fn claim(column: &Expr, about: About) -> Parsed {
    match term(column)? {
        Term::Column(column) => Ok(Logic::Test(Claim { column, about })),
        _ => Err(format!("the filter has {} where a column should be", shown(column))),
    }
}

fn compare(left: &Expr, comparison: Comparison, right: &Expr) -> Parsed {
    match (term(left)?, term(right)?) {
        (Term::Null, _) | (_, Term::Null) => {
            Err("a comparison with NULL is never true: write IS NULL or IS NOT NULL".into())
        }
        (Term::Column(_), Term::Column(other)) => claim(left, About::Column(comparison, other)),
        (Term::Value(value), Term::Column(_)) => {
            claim(right, About::Value(comparison.swapped(), value))
        }
        (_, Term::Value(value)) => claim(left, About::Value(comparison, value)),
    }
}

fn among(column: &Expr, is_among: bool, list: &[Expr]) -> Parsed {
    let mut values = Vec::new();
    for item in list {
        match term(item)? {
            Term::Value(value) => values.push(value),
            Term::Null if is_among => {}
            Term::Null => return Ok(Logic::constant(false)),
            Term::Column(name) => {
                return Err(format!(
                    "IN takes values, and {name} is a column; text goes in 'single quotes'"
                ));
            }
        }
    }
    claim(column, About::Among(is_among, values))
}

fn term(expr: &Expr) -> Parsed<Term> {
    let of_number = |text: &str| {
        number(text.as_bytes())
            .map(|cell| Term::Value(Literal::of(cell)))
            .ok_or_else(|| unsupported(expr))
    };
    match expr {
        Expr::Nested(inner) => term(inner),
        Expr::Identifier(name) => Ok(Term::Column(name.value.clone())),
        Expr::CompoundIdentifier(names) => {
            Ok(Term::Column(Vec::from_iter(names.iter().map(|name| &*name.value)).join(".")))
        }
        Expr::Value(value) => match &value.value {
            SqlValue::Number(digits, _) => of_number(digits),
            SqlValue::SingleQuotedString(text) => {
                Ok(Term::Value(Literal::Text(text.as_bytes().into())))
            }
            SqlValue::Boolean(truth) => Ok(Term::Value(Literal::Integer((*truth).into()))),
            SqlValue::Null => Ok(Term::Null),
            _ => Err(unsupported(expr)),
        },
        Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, .. } => {
            of_number(&expr.to_string())
        }
        Expr::TypedString(TypedString {
            data_type: DataType::Date | DataType::Timestamp(..) | DataType::Datetime(_),
            value,
            ..
        }) => {
            let micros = value.clone().into_string().and_then(|text| time::parse(text.as_bytes()));
            let micros = micros
                .ok_or_else(|| format!("{} is no time, as '2026-03-07 09:30' is", shown(expr)))?;
            Ok(Term::Value(Literal::Time(micros)))
        }
        Expr::BinaryOp { op: BinaryOperator::Minus, .. } => Err(format!(
            "{}; a date goes in 'single quotes', and a name with a dash in \"double\"",
            unsupported("-")
        )),
        Expr::BinaryOp { op, .. } => Err(unsupported(op)),
        _ => Err(unsupported(expr)),
    }
}

fn shown(part: impl ToString) -> String {
    format!("`{}`", excerpt(part.to_string().as_bytes()))
}

fn unsupported(part: impl ToString) -> String {
    format!("the filter cannot use {}: {GRAMMAR}", shown(part))
}
