//! Tests of the whole product, on real Postgres and real sockets. One binary, so that they share one cluster.

mod access;
mod api;
mod boundary;
mod cli;
mod delegates;
mod desk;
mod docs;
mod durability;
mod flows;
mod interference;
mod interop;
mod language;
mod models;
mod privacy;
mod returns;
mod samples;
mod support;
mod telemetry;
mod tools;
mod understanding;
