//! Makes sure that users' SQL is one expression before it is placed in a statement.

use std::ops::ControlFlow;

use chrono::{DateTime, Utc};
use sqlparser::ast::BinaryOperator::{Gt, GtEq, Lt, LtEq};
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Value, Visit, Visitor, visit_expressions,
};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace};

use super::Dialect;
use crate::rules::{Column, Table};

const MAX_DEPTH: usize = 1000;

/// Each message follows the name of the field.
#[derive(Debug, thiserror::Error)]
pub enum BadExpression {
    #[error("is not one SQL expression: {0}")]
    Syntax(String),
    #[error("is nested too deeply")]
    TooDeep,
    #[error("has the parameter {0}, and only :now has a value")]
    Parameter(String),
}

impl From<ParserError> for BadExpression {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => Self::Syntax(cause),
            ParserError::RecursionLimitExceeded => Self::TooDeep,
        }
    }
}

/// The text as written, less its comments and with `:now` filled in. Printing the parsed tree instead would let
/// a slip of the parser change the meaning.
pub fn expression(text: &str, dialect: &dyn Dialect, now: DateTime<Utc>) -> Result<(String, Expr), BadExpression> {
    if text.contains('\0') {
        return Err(BadExpression::Syntax("it holds a NUL character".into()));
    }
    if dialect.grammar().supports_multiline_comment_hints() && text.contains("/*!") {
        return Err(BadExpression::Syntax("the engine would run a comment that starts with /*!".into()));
    }
    let tokens = tokens(text, dialect)?;
    let mut tokens = tokens.iter().map(|(token, written)| (token, *written)).peekable();
    let mut sql = String::new();
    while let Some((token, written)) = tokens.next() {
        match token {
            Token::Colon if tokens.next_if(|(_, next)| next.eq_ignore_ascii_case("now")).is_some() => {
                sql += &format!("({})", dialect.instant(now));
            }
            Token::Whitespace(Whitespace::MultiLineComment(_)) if !written.ends_with("*/") => {
                return Err(BadExpression::Syntax("a comment is not closed".into()));
            }
            Token::Whitespace(Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_)) => sql.push(' '),
            // SQLite would take an unknown "name" for a string, and compare with that.
            Token::Word(word) if word.quote_style == Some('"') => sql += &dialect.quote(&word.value),
            _ => sql += written,
        }
    }
    parse(&sql, dialect).map(|tree| (sql.trim().into(), tree))
}

/// Those of the table's columns whose order, as they stand, an expression depends on.
pub fn ordered_columns<'t>(tree: &Expr, table: &'t Table) -> Vec<&'t Column> {
    let mut operands = Vec::new();
    let _ = visit_expressions(tree, |node| {
        match node {
            Expr::BinaryOp { left, op: Lt | LtEq | Gt | GtEq, right } => {
                operands.extend([left, right].map(|it| name_of(it)))
            }
            Expr::Between { expr, low, high, .. } => operands.extend([expr, low, high].map(|it| name_of(it))),
            Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
                if ["min", "max", "least", "greatest"].contains(&&*name.to_string().to_lowercase()) =>
            {
                operands.extend(list.args.iter().map(|argument| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => name_of(value),
                    _ => None,
                }));
            }
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    operands.into_iter().flatten().filter_map(|name| table.column(&name).ok()).collect()
}

/// If it is a column's.
pub fn name_of(node: &Expr) -> Option<String> {
    match node {
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::CompoundIdentifier(parts) => parts.last().map(|name| name.value.clone()),
        Expr::Nested(inner) => name_of(inner),
        _ => None,
    }
}

/// Each token with its text.
pub fn tokens<'a>(text: &'a str, dialect: &dyn Dialect) -> Result<Vec<(Token, &'a str)>, ParserError> {
    let mut source = Source { rest: text, at: Location::new(1, 1) };
    let tokens = Tokenizer::new(dialect.grammar(), text).tokenize_with_location()?;
    Ok(tokens.into_iter().map(|TokenWithSpan { token, span }| (token, source.take_until(span.end))).collect())
}

pub fn parse(sql: &str, dialect: &dyn Dialect) -> Result<Expr, BadExpression> {
    let mut parser = Parser::new(dialect.grammar()).try_with_sql(sql)?;
    let tree = parser.parse_expr()?;
    if parser.peek_token_ref().token != Token::EOF {
        return Err(BadExpression::Syntax(format!("\"{}\" follows its end", parser.peek_token_ref().token)));
    }
    tree.visit(&mut Inspection { depth: 0 }).break_value().map_or(Ok(tree), Err)
}

/// The parser limits brackets, but not a chain such as `a + b + c`, which is as deep as it is long.
struct Inspection {
    depth: usize,
}

impl Visitor for Inspection {
    type Break = BadExpression;

    fn pre_visit_expr(&mut self, node: &Expr) -> ControlFlow<BadExpression> {
        self.depth += 1;
        match node {
            _ if self.depth > MAX_DEPTH => ControlFlow::Break(BadExpression::TooDeep),
            Expr::Value(value) if matches!(value.value, Value::Placeholder(_)) => {
                ControlFlow::Break(BadExpression::Parameter(value.to_string()))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<BadExpression> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

/// Finds the text of tokens, which the tokenizer locates by line and character.
struct Source<'a> {
    rest: &'a str,
    at: Location,
}

impl<'a> Source<'a> {
    fn take_until(&mut self, end: Location) -> &'a str {
        let mut length = 0;
        for character in self.rest.chars() {
            if self.at >= end {
                break;
            }
            length += character.len_utf8();
            self.at = if character == '\n' {
                Location::new(self.at.line + 1, 1)
            } else {
                Location::new(self.at.line, self.at.column + 1)
            };
        }
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}
