fn main() {
    // An added file changes no source that Cargo already watches.
    if std::env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        println!("cargo::rerun-if-changed=pages");
        println!("cargo::rerun-if-changed=widget");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
