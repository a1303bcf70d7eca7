//! A table's name as users write it: `[catalog.][schema.]name`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const DEFAULT_SCHEMAS: [Option<&str>; 3] = [None, Some("public"), Some("main")];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub catalog: Option<String>,
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}; write [catalog.][schema.]name, with double quotes around a part that holds a dot")]
pub struct BadTableName(&'static str);

impl FromStr for TableName {
    type Err = BadTableName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains(char::is_control) {
            return Err(BadTableName("the name holds a control character"));
        }
        let mut parts = Vec::new();
        let mut rest = Some(text);
        while let Some(text) = rest {
            let (part, after) = split_part(text)?;
            if part.is_empty() {
                return Err(BadTableName("a part of the name is empty"));
            }
            parts.push(part);
            rest = after;
        }
        match (parts.pop(), parts.pop(), parts.pop(), parts.pop()) {
            (Some(name), schema, catalog, None) => Ok(Self { catalog, schema, name }),
            _ => Err(BadTableName("the name has more than three parts")),
        }
    }
}

/// The first part of `text`, and what follows its dot.
fn split_part(text: &str) -> Result<(String, Option<&str>), BadTableName> {
    let Some(mut rest) = text.strip_prefix('"') else {
        return Ok(text.split_once('.').map_or((text.to_owned(), None), |(part, rest)| (part.to_owned(), Some(rest))));
    };
    let mut part = String::new();
    loop {
        let (chunk, after) = rest.split_once('"').ok_or(BadTableName("a double quote is not closed"))?;
        part.push_str(chunk);
        match after.chars().next() {
            None => return Ok((part, None)),
            Some('.') => return Ok((part, Some(&after[1..]))),
            Some('"') => part.push('"'),
            Some(_) => return Err(BadTableName("text follows a closing double quote")),
        }
        rest = &after[1..];
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.catalog.iter().chain(&self.schema).chain([&self.name]).map(|part| {
            if part.contains(['.', '"']) { format!("\"{}\"", part.replace('"', "\"\"")) } else { part.clone() }
        });
        formatter.write_str(&parts.collect::<Vec<_>>().join("."))
    }
}

impl TableName {
    /// The names that are taken for this table when deciding who owns it: with and without a default schema.
    pub fn spellings(&self) -> [String; 3] {
        DEFAULT_SCHEMAS.map(|schema| self.clone().with_default_schema(schema).to_string())
    }

    /// With `schema` in place of a default schema, or of none.
    pub fn with_default_schema(self, schema: Option<&str>) -> Self {
        let is_default = self.catalog.is_none() && DEFAULT_SCHEMAS.contains(&self.schema.as_deref());
        if is_default { Self { schema: schema.map(String::from), ..self } } else { self }
    }

    /// Only the warehouse knows whether `orders` is `public.ORDERS`.
    pub fn may_be(&self, other: &Self) -> bool {
        let compatible = |a: &Option<String>, b: &Option<String>| a.iter().zip(b).all(|(a, b)| same_but_for_case(a, b));
        same_but_for_case(&self.name, &other.name)
            && compatible(&self.schema, &other.schema)
            && compatible(&self.catalog, &other.catalog)
    }
}

pub(super) fn same_but_for_case(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
