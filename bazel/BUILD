exports_files(["embed"])
