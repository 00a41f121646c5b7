"""The HTTP and LSP front ends. Both are thin: they translate a protocol into jobs for one worker."""
