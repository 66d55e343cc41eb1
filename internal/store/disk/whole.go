package disk

import (
	"errors"
	"io"
	"os"
)

// ReadAt fills buf from a file. It returns io.EOF if the file is too short.
func ReadAt(fs FS, path string, buf []byte, offset int64) error {
	f, err := fs.Open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	_, err = f.ReadAt(buf, offset)
	return errors.Join(err, f.Close())
}

// IsMissing reports whether an error of ReadAt says that the file, or that part of it, does not exist.
func IsMissing(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, os.ErrNotExist) }

// ReadFile returns a whole file.
func ReadFile(fs FS, path string) (data []byte, err error) {
	f, err := fs.Open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data = make([]byte, size)
	_, err = f.ReadAt(data, 0)
	return data, err
}

// WriteFile creates a file with the given contents, and syncs them. After an error the file is gone.
func WriteFile(fs FS, path string, data []byte) error {
	f, err := fs.Open(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, fs.Remove(path))
	}
	return nil
}

// Unsynced returns fs with syncs that do nothing, for files that no restart reads.
func Unsynced(fs FS) FS { return unsyncedFS{fs} }

type unsyncedFS struct{ FS }

func (unsyncedFS) SyncDir(string) error { return nil }

func (u unsyncedFS) Open(path string, flag int) (File, error) {
	f, err := u.FS.Open(path, flag)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{f}, nil
}

type unsyncedFile struct{ File }

func (unsyncedFile) Sync() error { return nil }
