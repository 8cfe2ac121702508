<system version="1">
  <cpu numaid="0" arch="x86_64" vendor="AuthenticAMD">
    <pci busid="0000:01:00.0" class="0x060400" link_speed="32.0 GT/s PCIe" link_width="16">
      <pci busid="0000:03:00.0" class="0x030200" link_speed="32.0 GT/s PCIe" link_width="16">
        <gpu dev="0" sm="90" rank="0"><nvlink target="0000:81:00.0" count="6" tclass="0x030200"/></gpu>
      </pci>
      <pci busid="0000:04:00.0" class="0x020000"><nic><net name="mlx5_0" dev="0" speed="400000" gdr="1"/></nic></pci>
    </pci>
  </cpu>
  <cpu numaid="1">
    <pci busid="0000:81:00.0" class="0x030200">
      <gpu dev="1" sm="90" rank="1"><nvlink target="0000:03:00.0" count="6" tclass="0x030200"/></gpu>
    </pci>
  </cpu>
</system>
