"""The HTTP and LSP front ends are both thin: they translate a protocol into jobs for one worker."""
