use std::process::ExitCode;

fn main() -> ExitCode {
    fanout::sandbox::supervise_if_asked();
    // glibc gives each thread a heap of its own, none of which reuses what reading a large plan has freed.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it sets an option of the allocator, before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    fanout::cli::main()
}
