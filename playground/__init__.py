"""The desktop app. Its public interface is the `playground` command; every module is private."""
