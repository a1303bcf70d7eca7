//! Checks against real engines. What is not about one engine runs on each.

mod files;
mod filters;
mod flag_model;
mod flags;
mod folders;
mod iceberg;
mod keys;
mod loads;
mod mixed_types;
mod model;
mod mysql;
mod names;
mod postgres;
mod races;
mod redshift;
mod rewriting;
mod rule_model;
mod rules;
mod samples;
mod scans;
pub mod snowflake;
mod times;
mod tpch;
mod trino;
