#![no_main]

libfuzzer_sys::fuzz_target!(|lines: &[u8]| baton_fuzz::streams::check(baton_connect::Protocol::Converse, lines));
