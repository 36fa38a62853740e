# Converts the dump rows in v1.shown to the tables and columns of the current format.
/^{"kind":"row",/!b
s/"table":"holds"/"table":"runtime_blocks"/
s/"speaker":/"last_runtime":/
s/"graced":/"lease_extended":/
s/"flexible":/"can_skip_quota_wait":/
s/"solo":/"is_script":/
s/"site":/"lock_namespace":/
s/"ending":/"run_end":/
s/"stage":""/"phase":"turn"/
s/"stage":/"phase":/
s/"checking":false/"phase":"turn"/
s/"checking":true/"phase":"check"/
