//! `plimsoll simulate` and `plimsoll check`, through the built binary.

mod bad_input;
mod behaviour;
mod buffers;
mod cases;
mod command;
mod cost;
mod expanders;
mod expression;
mod manifests;
mod report;
mod saved_files;
mod scale_down;
mod size;
mod traces;
mod visibility;
mod vocabulary;
mod waves;
