"""What the weights say of a model. It gives leads and notes, never a finding."""
