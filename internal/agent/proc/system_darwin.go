package proc

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Protect does nothing on macOS.
func Protect() {}

func executable() (string, error) { return os.Executable() }

// adoptOrphans does nothing: macOS hands every orphan to launchd.
func adoptOrphans(*syscall.SysProcAttr) error { return nil }

func pidSpace() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func inspect(pid int) (entry, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return entry{}, err
	}
	return entryOf(info), nil
}

func processTable() []entry {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // a keeper that finds nothing goes on looking
	table := make([]entry, len(infos))
	for i := range infos {
		table[i] = entryOf(&infos[i])
	}
	return table
}

func entryOf(info *unix.KinfoProc) entry {
	const zombie = 5 // SZOMB in sys/proc.h
	return entry{
		identity: identity{pid: int(info.Proc.P_pid), start: uint64(info.Proc.P_starttime.Nano())},
		parent:   int(info.Eproc.Ppid),
		group:    int(info.Eproc.Pgid),
		dead:     info.Proc.P_stat == zombie,
	}
}
