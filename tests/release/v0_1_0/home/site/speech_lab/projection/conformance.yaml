cases:
  narrow: &narrow {core: yes, set: {width: 2}}
  one-frame: {<<: *narrow, core: no, data: {lengths: [1]}}
  wide: {large: yes, set: {width: 1_000}}
