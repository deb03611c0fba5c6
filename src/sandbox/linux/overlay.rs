//! Shows read-only layers beneath a writable folder, with overlayfs.

use std::ffi::CString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use crate::disk;
use crate::sandbox::layout::Overlay;

/// Makes `command` start in a mount namespace of its own, where each overlay covers its writable folder.
/// `scratch` is a new folder on the same file system.
pub fn mount_before(command: &mut Command, overlays: &[Overlay], scratch: &Path) -> io::Result<()> {
    let mut mounts = Vec::new();
    for (index, overlay) in overlays.iter().enumerate() {
        let work = scratch.join(format!("overlay-{index}"));
        fs::create_dir(&work)?;
        let layers: Vec<_> = overlay.layers.iter().map(|layer| escaped(layer)).collect();
        // Without `volatile`, each unmount would wait for the whole disk to be synced.
        let options = [
            &b"userxattr,volatile,lowerdir="[..],
            &layers.join(&b':'),
            b",upperdir=",
            &escaped(&overlay.folder),
            b",workdir=",
            &escaped(&work),
        ];
        let folder = CString::new(overlay.folder.as_os_str().as_bytes())?;
        mounts.push((folder, CString::new(options.concat())?));
    }
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    let identity = [
        (c"/proc/self/setgroups", "deny".to_owned()),
        (c"/proc/self/uid_map", format!("{user} {user} 1")),
        (c"/proc/self/gid_map", format!("{group} {group} 1")),
    ];
    let enter = move || {
        // SAFETY: between fork and exec there is one thread, and it shares nothing.
        if unsafe { unshare_unsafe(UnshareFlags::NEWNS) }.is_err() {
            // SAFETY: as above.
            unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
            for (file, text) in &identity {
                let file = rustix::fs::open(*file, OFlags::WRONLY, Mode::empty())?;
                rustix::io::write(file, text.as_bytes())?;
            }
        }
        mount_change(
            c"/",
            MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC,
        )?;
        for (folder, options) in &mounts {
            mount(
                c"overlay",
                &**folder,
                c"overlay",
                MountFlags::empty(),
                &**options,
            )?;
        }
        Ok(())
    };
    // SAFETY: `enter` only makes system calls, with strings that were built above.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// An unprivileged overlay refuses to rename a folder that a layer has. This replaces such a folder with a copy.
pub fn make_renamable(folder: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(folder)?.is_dir() {
        return Ok(());
    }
    let aside = folder.with_added_extension("fanout-rename");
    move_folder(folder, &aside)?;
    fs::rename(&aside, folder)
}

fn move_folder(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            fs::create_dir(to)?;
            for entry in disk::entries(from).collect::<Vec<_>>() {
                move_folder(&entry.path(), &to.join(entry.file_name()))?;
            }
            fs::set_permissions(to, fs::metadata(from)?.permissions())?;
            fs::remove_dir(from)
        }
        moved => moved,
    }
}

fn escaped(path: &Path) -> Vec<u8> {
    let mut escaped = Vec::new();
    for &byte in path.as_os_str().as_bytes() {
        if b",:\\".contains(&byte) {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    escaped
}
