"""What the tensors say, with no model run. It gives leads and notes, never a finding."""
