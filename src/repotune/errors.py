"""These are all the errors that repotune raises. Every message names the cause and the fix."""


class RepotuneError(Exception):
    """The user can fix this error. The command line prints the message and exits with 2."""


class ConfigError(RepotuneError):
    """A setting, a flag or a config file is wrong."""


class CorpusError(RepotuneError):
    """The source folders cannot be learned from."""


class ModelError(RepotuneError):
    """A model cannot be found, loaded or run."""


class StorageError(RepotuneError):
    """A stored file cannot be written, read or reused."""


class TrainingError(RepotuneError):
    """Training cannot go on."""


class ExportError(RepotuneError):
    """A model cannot be written in the format asked for."""
