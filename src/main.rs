use std::process::ExitCode;

fn main() -> ExitCode {
    fanout::process::supervise_if_asked();
    fanout::cli::main()
}
