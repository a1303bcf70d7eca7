//! Lets an aggregate of the user's share a scan, by giving each of its aggregate functions the check's filter.
//!
//! A function that is not known could be an aggregate that would then miss the filter. So an expression with one
//! gets a statement of its own, with the filter in WHERE.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Function, FunctionArguments, Query, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::{Dialect, user_sql};
use crate::rules::{Column, Table, Unanswerable};

const AGGREGATES: [&str; 11] =
    ["count", "sum", "avg", "min", "max", "stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop"];
/// Words that may stand before a parenthesis without making an aggregate.
const SCALARS: [&str; 19] = [
    "abs", "cast", "ceil", "coalesce", "floor", "greatest", "least", "nullif", "round", "sqrt", "numeric", "decimal",
    "case", "when", "then", "else", "and", "or", "not",
];

enum Piece {
    Text(String),

    /// A function and its one plain argument.
    Aggregate(String, String),
    Opaque,
}

fn pieces(expression: &str, dialect: &dyn Dialect) -> Vec<Piece> {
    let tokens = user_sql::tokens(expression, dialect).unwrap_or_default();
    let next_solid = |from: usize| (from..tokens.len()).find(|index| !matches!(tokens[*index].0, Token::Whitespace(_)));
    let (mut pieces, mut index) = (Vec::new(), 0);
    while let Some((token, written)) = tokens.get(index) {
        index += 1;
        let open = next_solid(index).filter(|open| tokens[*open].0 == Token::LParen);
        let name = written.to_lowercase();
        pieces.push(match (token, open) {
            (Token::Word(word), _) if matches!(word.keyword, Keyword::SELECT | Keyword::WITH) => {
                pieces.push(Piece::Opaque);
                return pieces;
            }
            (Token::Word(_), Some(open)) if !SCALARS.contains(&&*name) => {
                let (mut depth, mut is_plain) = (0, AGGREGATES.contains(&&*name));
                let closes = |(token, _): &(Token, &str)| {
                    depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
                    let is_clause = |keyword| {
                        matches!(keyword, Keyword::DISTINCT | Keyword::ALL | Keyword::ORDER | Keyword::SELECT)
                    };
                    is_plain &= !(depth == 1 && *token == Token::Comma
                        || matches!(token, Token::Word(word) if is_clause(word.keyword)));
                    depth == 0
                };
                let close = tokens[open..].iter().position(closes).map_or(tokens.len(), |length| open + length);
                index = close + 1;
                let argument = tokens[open + 1..close].iter().map(|(_, written)| *written).collect::<String>();
                if is_plain { Piece::Aggregate(name.clone(), argument.trim().into()) } else { Piece::Opaque }
            }
            (Token::Word(word), None) if word.keyword == Keyword::OVER => Piece::Opaque,
            (Token::Period, _) => Piece::Opaque,
            _ => Piece::Text((*written).into()),
        });
    }
    pieces
}

pub fn rewrite(expression: &str, dialect: &dyn Dialect, over: &dyn Fn(&str, &str) -> String) -> Option<String> {
    let pieces = pieces(expression, dialect);
    let written = pieces.iter().map(|piece| match piece {
        Piece::Text(written) => Some(written.clone()),
        Piece::Aggregate(function, argument) => Some(format!("({})", over(function, argument))),
        Piece::Opaque => None,
    });
    written.collect::<Option<String>>().filter(|_| pieces.iter().any(|piece| matches!(piece, Piece::Aggregate(..))))
}

/// Finds a column of the table that is outside every aggregate and subquery.
struct BareColumns<'a> {
    table: &'a Table,
    aggregates: &'a str,
    depth: usize,
}

impl BareColumns<'_> {
    fn is_aggregate(&self, node: &Expr) -> bool {
        let Expr::Function(Function { name, args: FunctionArguments::List(list), over: None, .. }) = node else {
            return false;
        };
        let name = name.to_string().to_lowercase();
        // With more arguments, these two are about one row.
        self.aggregates.split_whitespace().any(|known| known == name)
            && (list.args.len() == 1 || !["min", "max"].contains(&&*name))
    }
}

impl Visitor for BareColumns<'_> {
    type Break = String;

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<String> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<String> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, node: &Expr) -> ControlFlow<String> {
        self.depth += usize::from(self.is_aggregate(node));
        let bare = user_sql::name_of(node).filter(|name| self.depth == 0 && self.table.has_column(name));
        bare.map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }

    fn post_visit_expr(&mut self, node: &Expr) -> ControlFlow<String> {
        self.depth -= usize::from(self.is_aggregate(node));
        ControlFlow::Continue(())
    }
}

/// Refuses what the engine would answer from some one row.
pub fn verify(expression: &str, dialect: &dyn Dialect, table: &Table) -> Result<(), Unanswerable> {
    let Some(aggregates) = dialect.all_aggregates() else { return Ok(()) };
    let tree = user_sql::parse(expression, dialect).map_err(|cause| Unanswerable(format!("the expression {cause}")))?;
    if let Some(Column { name, .. }) =
        user_sql::ordered_columns(&tree, table).into_iter().find(|it| it.declared.starts_with("bit("))
    {
        return Err(Unanswerable(format!("the engine would give the bits of {name} as characters; write {name} + 0")));
    }
    tree.visit(&mut BareColumns { table, aggregates, depth: 0 }).break_value().map_or(Ok(()), |name| {
        Err(Unanswerable(format!("the expression uses {name} outside an aggregate, such as max({name})")))
    })
}
