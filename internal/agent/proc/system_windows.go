package proc

import (
	"context"
	"errors"
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// Main does nothing on Windows, which needs no keeper.
func Main() {}

// Protect does nothing on Windows.
func Protect() {}

// A tree is a job object, whose processes Windows kills when its handle closes, as it does when the
// worker dies.
type tree struct {
	id      string
	pid     int
	program *exec.Cmd
	end     func()
}

func startTree(_ context.Context, cmd *exec.Cmd, _ bool) (*tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	end := sync.OnceFunc(func() { _ = windows.CloseHandle(job) })
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP} // no Ctrl-C
	if err := cmd.Start(); err != nil {
		end()
		return nil, err
	}
	if err := confine(job, cmd.Process.Pid); err != nil {
		end()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	return &tree{id: idOf(cmd.Process.Pid), pid: cmd.Process.Pid, program: cmd, end: end}, nil
}

func confine(job windows.Handle, pid int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	return withProcess(pid, windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, func(process windows.Handle) error {
		return windows.AssignProcessToJobObject(job, process)
	})
}

func (t *tree) wait() error {
	defer t.end()
	if err := t.program.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

func openTerminal() (ours, theirs ends, err error) {
	return ours, theirs, errors.New("a pseudo-terminal is not supported on Windows")
}

func pidSpace() (string, error) {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SOFTWARE\Microsoft\Cryptography`, registry.QUERY_VALUE)
	if err != nil {
		return "", err
	}
	defer func() { _ = key.Close() }()
	guid, _, err := key.GetStringValue("MachineGuid")
	return guid, err
}

func startTime(pid int) (start uint64, err error) {
	err = withProcess(pid, 0, func(process windows.Handle) error {
		start, err = createdAt(process)
		return err
	})
	return start, err
}

func (p identity) gone() bool {
	var gone bool
	err := withProcess(p.pid, windows.SYNCHRONIZE, func(process windows.Handle) error {
		start, err := createdAt(process)
		state, _ := windows.WaitForSingleObject(process, 0)
		gone = state == windows.WAIT_OBJECT_0 || err == nil && start != p.start
		return nil
	})
	return gone || errors.Is(err, windows.ERROR_INVALID_PARAMETER)
}

// askToEnd kills the program. Its worker then closes the job, if it has not died and done so already.
func (p identity) askToEnd() error {
	return withProcess(p.pid, windows.PROCESS_TERMINATE, func(process windows.Handle) error {
		if start, err := createdAt(process); err != nil || start != p.start {
			return err
		}
		return windows.TerminateProcess(process, 1)
	})
}

func withProcess(pid int, access uint32, use func(windows.Handle) error) error {
	process, err := windows.OpenProcess(access|windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	return use(process)
}

func createdAt(process windows.Handle) (uint64, error) {
	var created, exited, kernel, user windows.Filetime
	err := windows.GetProcessTimes(process, &created, &exited, &kernel, &user)
	return uint64(created.Nanoseconds()), err
}
