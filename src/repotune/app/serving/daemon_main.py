"""The daemon's process. The garbage collector is off while it imports, since all of that stays in use."""

import gc

if __name__ == "__main__":
    gc.disable()
    from repotune.app.serving.daemon import Patience, main

    gc.freeze()
    gc.enable()
    main(Patience())
